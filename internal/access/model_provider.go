package access

import (
	"fmt"
	"strings"
)

// Microusd is an amount of money in millionths of a US dollar.
type Microusd int64

const (
	// USD is one US dollar.
	USD Microusd = 1_000_000
	// MaxPrice is the highest price of a million tokens. With MaxTokenCount, it keeps every cost within an int64.
	MaxPrice = 10_000 * USD
	// MaxTokenCount bounds each count of one request.
	MaxTokenCount = 100_000_000
	// MaxBudget is the highest budget.
	MaxBudget = 1_000_000_000 * USD
	// DefaultSessionBudget applies to a flow version that states none.
	DefaultSessionBudget = 10 * USD

	tokensPerPrice = 1_000_000
)

// FormatUSD returns m in dollars, with at least two decimal places and no rounding, such as "10.00" or "0.000125".
func (m Microusd) FormatUSD() string {
	exact := fmt.Sprintf("%d.%06d", m/USD, m%USD)
	const optionalDigits = 4
	return exact[:len(exact)-optionalDigits] + strings.TrimRight(exact[len(exact)-optionalDigits:], "0")
}

// ModelAPI is the protocol of a model provider.
type ModelAPI string

// The protocols that the model gateway serves.
const (
	ModelAPIAnthropic ModelAPI = "anthropic"
	ModelAPIOpenAI    ModelAPI = "openai"
)

// ModelAPIs lists the protocols.
var ModelAPIs = []ModelAPI{ModelAPIAnthropic, ModelAPIOpenAI}

// ModelKeyPrefix begins the name of each variable that holds the key of a provider, so that a setup file cannot send
// another secret of the server to a provider's URL.
const ModelKeyPrefix = "BROKER_MODEL_KEY_"

// ModelProvider is a service that the model gateway forwards to.
type ModelProvider struct {
	Name string   `json:"name"`
	API  ModelAPI `json:"api"`
	// URL is the base URL, without /v1 and without a trailing slash.
	URL string `json:"url"`
	// KeyVariable is the environment variable of the server that holds the API key.
	KeyVariable string       `json:"key_variable"`
	Models      []ModelPrice `json:"models"`
}

// ModelPrice holds the prices of a million tokens of one model.
type ModelPrice struct {
	// Name is the name of the model. A final * matches any suffix.
	Name       string   `json:"name"`
	Input      Microusd `json:"input"`
	Output     Microusd `json:"output"`
	CacheRead  Microusd `json:"cache_read"`
	CacheWrite Microusd `json:"cache_write"`
	// CacheWrite1h is the price of a write to a cache that lasts an hour.
	CacheWrite1h Microusd `json:"cache_write_1h"`
}

// FindPrice returns the entry that names model exactly, or else the one with the longest matching prefix.
func (p *ModelProvider) FindPrice(model string) (price ModelPrice, found bool) {
	for _, candidate := range p.Models {
		prefix, isPattern := strings.CutSuffix(candidate.Name, "*")
		if !isPattern && candidate.Name == model {
			return candidate, true
		}
		if isPattern && strings.HasPrefix(model, prefix) && len(candidate.Name) > len(price.Name) {
			price, found = candidate, true
		}
	}
	return price, found
}

// ListModelNames returns the names and patterns of the models that have a price.
func (p *ModelProvider) ListModelNames() []string {
	names := make([]string, len(p.Models))
	for index, model := range p.Models {
		names[index] = model.Name
	}
	return names
}

// TokenCounts are the tokens of one or more model requests. Input, CacheRead and CacheWrite do not overlap.
type TokenCounts struct {
	Input, CacheRead, CacheWrite, Output int64
	// CacheWrite1h is the part of CacheWrite that has the price ModelPrice.CacheWrite1h.
	CacheWrite1h int64
}

// Clamp returns t with each count from 0 to MaxTokenCount.
func (t TokenCounts) Clamp() TokenCounts {
	for _, count := range []*int64{&t.Input, &t.CacheRead, &t.CacheWrite, &t.Output} {
		*count = min(max(*count, 0), MaxTokenCount)
	}
	t.CacheWrite1h = min(max(t.CacheWrite1h, 0), t.CacheWrite)
	return t
}

// ComputeCost returns the cost of the tokens of one request, rounded up to a whole microdollar.
func (p ModelPrice) ComputeCost(tokens TokenCounts) Microusd {
	tokens = tokens.Clamp()
	total := Microusd(tokens.Input)*p.Input +
		Microusd(tokens.CacheRead)*p.CacheRead +
		Microusd(tokens.CacheWrite-tokens.CacheWrite1h)*p.CacheWrite +
		Microusd(tokens.CacheWrite1h)*p.CacheWrite1h +
		Microusd(tokens.Output)*p.Output
	return (total + tokensPerPrice - 1) / tokensPerPrice
}

// ComputeMaxCost returns the highest cost of a request with these counts, whichever way its input is cached.
func (p ModelPrice) ComputeMaxCost(inputTokens, outputTokens int64) Microusd {
	p.Input = max(p.Input, p.CacheRead, p.CacheWrite, p.CacheWrite1h)
	return p.ComputeCost(TokenCounts{Input: inputTokens, Output: outputTokens})
}
