package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

const (
	// workerIdleDelay gives the worker time to finish the previous job, and to wait for the next.
	workerIdleDelay = 150 * time.Millisecond
	jobStartTimeout = 10 * time.Second
)

var jobStartWorkloads = []workload{
	newWorkload("job-start", withSmallDirectory(withLatencyOnly(newJobStartBenchmark(false, workerIdleDelay)))),
	newWorkload("sandbox-start", withSmallDirectory(withLatencyOnly(newJobStartBenchmark(true, workerIdleDelay)))).
		markWithoutBaseline(),
	newWorkload("job-burst", withConnections(1, withSmallDirectory(newJobStartBenchmark(false, 0)))),
	newWorkload("sandbox-burst", withConnections(1, withSmallDirectory(newJobStartBenchmark(true, 0)))).
		markWithoutBaseline(),
}

// newJobStartBenchmark returns a benchmark of the time from sending a start until the first command of its job, which
// writes to a FIFO. Each start follows the previous one's first command after delay.
func newJobStartBenchmark(useSandbox bool, delay time.Duration) brokerBenchmarkFunc {
	return func(ctx context.Context, run *benchmarkRun, broker *brokerServer) (result, error) {
		fifo, err := run.createFIFO()
		if err != nil {
			return nil, err
		}
		flag := "--trust-jobs"
		if useSandbox {
			flag = "--mount=" + filepath.Dir(fifo.Name())
		}
		worker, err := broker.startWorker(ctx, run, fmt.Sprintf("command: [sh, -c, 'echo >%s']", fifo.Name()), flag)
		if err != nil {
			return nil, err
		}
		load, err := run.generateLoad(ctx, worker, broker.address, func(conn *connection, index int) error {
			time.Sleep(delay)
			conn.operationStart = time.Now()
			if err := conn.enqueueSession(broker.seed.getUser(index), index); err != nil {
				return err
			}
			deadlineErr := fifo.SetReadDeadline(time.Now().Add(jobStartTimeout))
			_, err := fifo.Read(make([]byte, 1))
			return errors.Join(deadlineErr, err)
		})
		return load.metrics, err
	}
}

// createFIFO returns a named pipe that every user can write to, until the run ends.
func (r *benchmarkRun) createFIFO() (*os.File, error) {
	directory, err := r.createSharedDirectory()
	if err != nil {
		return nil, err
	}
	path := filepath.Join(directory, "fifo")
	if err := errors.Join(syscall.Mkfifo(path, 0o600), os.Chmod(path, 0o666)); err != nil {
		return nil, err
	}
	fifo, err := os.OpenFile(path, os.O_RDWR, 0) // Without a writer of its own, it would reach EOF after each job.
	if err == nil {
		r.addCleanup(func() { _ = fifo.Close() })
	}
	return fifo, err
}
