package main

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

// formatSchedule returns each run of schedule as "roundIndex workload variant".
func formatSchedule(schedule []scheduledRun) []string {
	var lines []string
	for _, run := range schedule {
		lines = append(lines, fmt.Sprintf("%d %s %s", run.roundIndex, run.workload.name, run.variant))
	}
	return lines
}

func TestBuildSchedule_RunsEachWorkloadOncePerRoundWithoutBaseline(t *testing.T) {
	actual := buildSchedule([]workload{{name: "start"}, {name: "get"}}, 2, false)
	expected := []string{"0 start current", "0 get current", "1 start current", "1 get current"}
	assert.Equal(t, expected, formatSchedule(actual))
}

func TestBuildSchedule_AlternatesVariantOrderOfBrokerWorkloads(t *testing.T) {
	actual := buildSchedule([]workload{{name: "start"}, {name: "get"}, {name: "hydra-issue"}}, 2, true)
	expected := []string{
		"0 start baseline", "0 start current", "0 get current", "0 get baseline", "0 hydra-issue current",
		"1 start current", "1 start baseline", "1 get baseline", "1 get current", "1 hydra-issue current",
	}
	assert.Equal(t, expected, formatSchedule(actual))
}
