package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSelectWorkloads_AddsEnabledReferenceWorkloads(t *testing.T) {
	for _, testCase := range []struct {
		opts     options
		expected []string
	}{
		{options{Only: []string{"start"}}, []string{"start"}},
		{options{Only: []string{"start"}, Hydra: true}, []string{"hydra-issue", "start"}},
		{options{Only: []string{"large-get"}, Large: true}, []string{"get", "large-get"}},
	} {
		actual, err := selectWorkloads(testCase.opts)
		require.NoError(t, err)
		assert.Equal(t, testCase.expected, listWorkloadNames(actual))
	}
}

func TestSelectWorkloads_RejectsUnknownAndDisabledWorkloads(t *testing.T) {
	for name, expected := range map[string]string{
		"missing":     `unknown workload "missing"`,
		"large-get":   "workload large-get requires --large",
		"hydra-issue": "workload hydra-issue requires --hydra",
	} {
		_, err := selectWorkloads(options{Only: []string{name}})
		assert.ErrorContains(t, err, expected)
	}
}
