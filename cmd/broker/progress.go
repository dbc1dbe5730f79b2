package main

import (
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/term"
)

// startProgress writes label and the elapsed seconds to standard error once per second, until the caller calls stop,
// which erases the line. It writes nothing in the first second, or if standard error is not a terminal.
func startProgress(label string) (stop func()) {
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return func() {}
	}
	startTime := time.Now()
	stopped := make(chan struct{})
	var waitGroup sync.WaitGroup
	waitGroup.Go(func() {
		ticks := time.Tick(time.Second)
		line := ""
		for {
			select {
			case <-ticks:
				line = fmt.Sprintf("%s: %.0fs", label, time.Since(startTime).Seconds())
				fmt.Fprint(os.Stderr, "\r", line)
			case <-stopped:
				fmt.Fprintf(os.Stderr, "\r%*s\r", len(line), "")
				return
			}
		}
	})
	return func() {
		close(stopped)
		waitGroup.Wait()
	}
}
