package server

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// targetGarbageBytes is how much garbage may accumulate between two collections while the live heap is small.
	targetGarbageBytes = 24 << 20
	// gcPercentOffset lowers that allowance by half of the live heap, because a large heap usually means many
	// connections, and their memory counts toward the same budget.
	gcPercentOffset = 50
	// minGCPercent bounds the CPU time that the collector uses on a large heap.
	minGCPercent = 40
	// minLiveBytes is the heap size below which the Go runtime never collects.
	minLiveBytes     = 4 << 20
	gcTuningInterval = 100 * time.Millisecond
)

// TuneGCPercent adjusts the garbage collector to the size of the live heap until ctx is done, unless GOGC is set. With
// Go's default, a small heap is collected many times a second, and a large one doubles in size.
func TuneGCPercent(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	for {
		metrics.Read(samples)
		liveBytes := max(samples[0].Value.Uint64()+samples[1].Value.Uint64(), minLiveBytes)
		debug.SetGCPercent(max(int(100*targetGarbageBytes/liveBytes)-gcPercentOffset, minGCPercent))
		select {
		case <-time.After(gcTuningInterval):
		case <-ctx.Done():
			return
		}
	}
}
