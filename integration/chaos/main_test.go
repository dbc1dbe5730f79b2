// Package chaos injects faults into running brokers while clients use them. The clients record every response in a
// history. After each fault, the broker must recover without intervention, and its database must agree with that
// history.
//
// By default each fault is short. BROKER_CHAOS=long extends and repeats each one, and prints a table of results.
package chaos

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"example.com/broker/integration/brokertest"
)

var isLongRun = os.Getenv("BROKER_CHAOS") == "long"

// selectByMode returns long if BROKER_CHAOS is "long", and otherwise short.
func selectByMode[T any](short, long T) T {
	if isLongRun {
		return long
	}
	return short
}

func TestMain(m *testing.M) {
	brokertest.RunTests(m)
	if isLongRun {
		results.printMarkdown()
	}
}

// results collects the result of each fault, from tests that run in parallel.
var results resultTable

type resultTable struct {
	mutex sync.Mutex
	rows  []faultResult
}

type faultResult struct {
	faultName                        string
	requestCount, indeterminateCount int64
	violationCount                   int
}

func (t *resultTable) addRow(row faultResult) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.rows = append(t.rows, row)
}

func (t *resultTable) printMarkdown() {
	slices.SortFunc(t.rows, func(a, b faultResult) int { return strings.Compare(a.faultName, b.faultName) })
	fmt.Println("\n| Fault | Requests | Indeterminate responses | Violations |\n|---|--:|--:|--:|")
	for _, row := range t.rows {
		fmt.Printf("| %s | %d | %d | %d |\n", row.faultName, row.requestCount, row.indeterminateCount, row.violationCount)
	}
}
