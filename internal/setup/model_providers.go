package setup

import (
	"regexp"
	"strconv"
	"strings"

	"example.com/broker/internal/access"
	"example.com/broker/internal/directory"
)

// USDPattern matches an amount of US dollars that is a whole number of microdollars.
const USDPattern = `^([0-9]{1,10})(?:\.([0-9]{1,6}))?$`

var (
	usdExpression   = regexp.MustCompile(USDPattern)
	modelNameFormat = stringFormat{
		regexp.MustCompile(`^([!-)+-~]+\*?|\*)$`),
		"the name of a model without spaces, with * only as its last character",
	}
)

// addModelProviders adds entries to the result.
func (r *resolver) addModelProviders(entries []modelProviderEntry) {
	v := &r.validator
	linesByName := map[string]int{}
	for _, entry := range entries {
		if !v.checkRequired("model provider", "name", entry.Name, entry.API, entry.URL) {
			continue
		}
		provider := v.parseModelProvider(entry)
		if firstLine, isDuplicate := linesByName[provider.Name]; isDuplicate {
			v.addProblem(entry.Name.line, "the model provider %q is already defined on %s",
				provider.Name, v.sources.describeLine(firstLine))
		}
		linesByName[provider.Name] = entry.Name.line
		r.result.ModelProviders[provider.Name] = provider
	}
}

func (v *validator) parseModelProvider(entry modelProviderEntry) *access.ModelProvider {
	const kind = "model provider"
	provider := &access.ModelProvider{
		Name:        directory.NormalizeName(v.parseString("name", entry.Name, nameFormat)),
		API:         v.parseEnum("api", entry.API, access.ModelAPIs, ""),
		KeyVariable: entry.KeyEnv.value,
	}
	v.checkRequired(kind, "api", entry.API, entry.Name)
	if v.checkRequired(kind, "url", entry.URL, entry.Name) {
		provider.URL = v.parseProviderURL(entry.URL)
	}
	v.checkVariableName("key_env", entry.KeyEnv)
	if v.checkRequired(kind, "key_env", entry.KeyEnv, entry.Name) &&
		!strings.HasPrefix(provider.KeyVariable, access.ModelKeyPrefix) {
		v.addProblem(entry.KeyEnv.line, "key_env must begin with %s", access.ModelKeyPrefix)
	}
	if len(entry.Models) == 0 {
		v.addProblem(entry.Name.line, `%s requires a value for "models"`, kind)
	}
	seenNames := map[string]bool{}
	for _, model := range entry.Models {
		if seenNames[model.Name.value] {
			v.addProblem(model.Name.line, "the model %q already has a price", model.Name.value)
		}
		seenNames[model.Name.value] = true
		provider.Models = append(provider.Models, v.parseModelPrice(model))
	}
	return provider
}

// parseProviderURL returns value without a trailing slash. A problem does not quote it, because it may contain a key.
func (v *validator) parseProviderURL(value scalar) string {
	baseURL := strings.TrimRight(value.value, "/")
	switch {
	case !isValidServerURL(baseURL) || strings.ContainsAny(baseURL, "?#"):
		v.addProblem(value.line, "url must be an HTTP or HTTPS URL without a username, a password or a query")
	case strings.HasSuffix(baseURL, "/v1"):
		v.addProblem(value.line, "url must not end with /v1, which the broker appends")
	}
	return baseURL
}

func (v *validator) parseModelPrice(entry modelPriceEntry) access.ModelPrice {
	v.checkRequired("model", "name", entry.Name, entry.Input, entry.Output)
	v.checkRequired("model", "input", entry.Input, entry.Name)
	v.checkRequired("model", "output", entry.Output, entry.Name)
	parsePrice := func(key string, value scalar, defaultPrice access.Microusd) access.Microusd {
		if price := v.parseUSD(key, value, access.MaxPrice); price != nil {
			return *price
		}
		return defaultPrice
	}
	price := access.ModelPrice{
		Name:   v.parseString("name", entry.Name, modelNameFormat),
		Input:  parsePrice("input", entry.Input, 0),
		Output: parsePrice("output", entry.Output, 0),
	}
	price.CacheRead = parsePrice("cache_read", entry.CacheRead, price.Input)
	price.CacheWrite = parsePrice("cache_write", entry.CacheWrite, price.Input)
	price.CacheWrite1h = parsePrice("cache_write_1h", entry.CacheWrite1h, price.CacheWrite)
	return price
}

// parseUSD parses value, the value of key, without rounding. It returns nil if value is not set or is invalid.
func (v *validator) parseUSD(key string, value scalar, maxAmount access.Microusd) *access.Microusd {
	if !value.isSet() {
		return nil
	}
	if match := usdExpression.FindStringSubmatch(value.value); match != nil {
		const fractionDigits = 6
		digits := match[1] + match[2] + strings.Repeat("0", fractionDigits-len(match[2]))
		if amount, err := strconv.ParseInt(digits, 10, 64); err == nil && access.Microusd(amount) <= maxAmount {
			return new(access.Microusd(amount))
		}
	}
	v.addProblem(value.line, "%s must be an amount in US dollars from 0 to %d, with at most 6 decimal places, "+
		"such as 2.5, got %q", key, maxAmount/access.USD, value.value)
	return nil
}

// resolveModelProviderName returns the normalized name, which must be unset or that of a model provider.
func (r *resolver) resolveModelProviderName(name scalar) string {
	normalizedName := directory.NormalizeName(name.value)
	if name.value != "" && r.result.ModelProviders[normalizedName] == nil {
		r.validator.addProblem(name.line, "model_provider refers to %q, which is not in model_providers", name.value)
	}
	return normalizedName
}

func exportModelProvider(provider *access.ModelProvider) modelProviderEntry {
	return modelProviderEntry{
		Name:   newScalar(provider.Name),
		API:    newScalar(provider.API),
		URL:    newScalar(provider.URL),
		KeyEnv: newScalar(provider.KeyVariable),
		Models: convertItems(provider.Models, func(price access.ModelPrice) modelPriceEntry {
			return modelPriceEntry{
				Name:         newScalar(price.Name),
				Input:        newUSDScalar(&price.Input),
				Output:       newUSDScalar(&price.Output),
				CacheRead:    newOptionalScalar(price.CacheRead.FormatUSD(), price.Input.FormatUSD()),
				CacheWrite:   newOptionalScalar(price.CacheWrite.FormatUSD(), price.Input.FormatUSD()),
				CacheWrite1h: newOptionalScalar(price.CacheWrite1h.FormatUSD(), price.CacheWrite.FormatUSD()),
			}
		}),
	}
}

// newUSDScalar returns an unset scalar if amount is nil.
func newUSDScalar(amount *access.Microusd) scalar {
	if amount == nil {
		return scalar{}
	}
	return newScalar(amount.FormatUSD())
}
