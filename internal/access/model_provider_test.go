package access

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMicrousd_FormatUSD(t *testing.T) {
	t.Parallel()
	for amount, expected := range map[Microusd]string{0: "0.00", 10 * USD: "10.00", 125: "0.000125", 2_500_000: "2.50"} {
		assert.Equal(t, expected, amount.FormatUSD())
	}
}

func TestModelProvider_FindsMostSpecificPrice(t *testing.T) {
	t.Parallel()
	provider := ModelProvider{Models: []ModelPrice{{Name: "large-2*"}, {Name: "large-*"}, {Name: "large-2"}}}
	for model, expected := range map[string]string{
		"large-1": "large-*", "large-2": "large-2", "large-2-mini": "large-2*", "large": "", "Large-1": "",
	} {
		actual, found := provider.FindPrice(model)
		assert.Equal(t, expected, actual.Name, model)
		assert.Equal(t, expected != "", found, model)
	}
}

func TestModelPrice_ComputesCost(t *testing.T) {
	t.Parallel()
	price := ModelPrice{
		Input:        5 * USD,
		Output:       25 * USD,
		CacheRead:    USD / 2,
		CacheWrite:   6_250_000,
		CacheWrite1h: 10 * USD,
	}

	tokens := TokenCounts{Input: 100, CacheRead: 1000, CacheWrite: 300, CacheWrite1h: 100, Output: 10}
	assert.Equal(t, Microusd(500+500+1250+1000+250), price.ComputeCost(tokens))
	assert.Equal(t, Microusd(1), price.ComputeCost(TokenCounts{CacheRead: 1}), "a fraction is rounded up")
	assert.Equal(t, Microusd(25), price.ComputeCost(TokenCounts{Input: -100, Output: 1}), "a count is never negative")
	assert.Equal(t, Microusd(1000+250), price.ComputeMaxCost(100, 10))

	highest := ModelPrice{Input: MaxPrice, Output: MaxPrice, CacheRead: MaxPrice, CacheWrite: MaxPrice}
	assert.Positive(t, highest.ComputeCost(TokenCounts{
		Input: math.MaxInt64, CacheRead: math.MaxInt64, CacheWrite: math.MaxInt64, Output: math.MaxInt64,
	}))
}
