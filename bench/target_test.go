package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTarget_FormatsOutcome(t *testing.T) {
	actual := result{metricRate: 80, metricP50: 2}
	resultsByWorkload := map[string]result{"start": {metricRate: 100}}
	for expected, target := range map[string]target{
		"p50 < 3 ms: met":                    newMaximum(metricP50, 3),
		"p50 < 2 ms: MISSED":                 newMaximum(metricP50, 2),
		"rate >= 0.8x start (0.80x): met":    newMinimum(metricRate, 0.8).withReference("start"),
		"rate >= 0.9x start (0.80x): MISSED": newMinimum(metricRate, 0.9).withReference("start"),
		"rate >= 10x hydra-issue":            newMinimum(metricRate, 10).withReference("hydra-issue"),
	} {
		assert.Equal(t, expected, target.formatOutcome(actual, resultsByWorkload))
	}
}
