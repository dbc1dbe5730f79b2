package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"
)

const (
	writingJobCount = 200
	// lineInterval is the time between two lines of each job.
	lineInterval = 100 * time.Millisecond
	fillerLine   = "ok      example.com/shop/internal/checkout      0.123s  coverage: 87.5% of statements\n"
)

var readLogEndpoint = newRPCEndpoint("SessionService/ReadSessionLog")

var logWorkloads = []workload{
	newWorkload("log-follow", withSmallDirectory(benchmarkLogDelay), newMaximum(metricP99, 1000)).markWithoutBaseline(),
}

// writingJob is a job of a real worker that copies input to its standard output.
type writingJob struct {
	sessionID int
	owner     *user
	input     *os.File
}

// benchmarkLogDelay measures the time from giving a job a line to print until a follower receives it, while
// writingJobCount jobs each print a line every lineInterval.
func benchmarkLogDelay(ctx context.Context, run *benchmarkRun, broker *brokerServer) (result, error) {
	jobs, err := broker.startWritingJobs(ctx, run)
	if err != nil {
		return nil, err
	}
	go writeFillerLines(ctx, jobs)
	load, err := run.generateLoad(ctx, broker.process, broker.address, func(conn *connection, index int) error {
		job, line := jobs[index%len(jobs)], fmt.Sprintf("line %d.", index)
		offset, err := conn.readLogEnd(job)
		if err != nil {
			return err
		}
		conn.operationStart = time.Now()
		if _, err := job.input.WriteString(line + "\n"); err != nil {
			return err
		}
		return conn.followLogUntil(job, offset, line)
	})
	delete(load.metrics, metricRate) // It follows from the latency and the number of followers.
	return load.metrics, err
}

// startWritingJobs starts a worker with writingJobCount jobs, and waits until each has printed a line.
func (b *brokerServer) startWritingJobs(ctx context.Context, run *benchmarkRun) ([]writingJob, error) {
	directory, err := run.createSharedDirectory()
	if err != nil {
		return nil, err
	}
	command := fmt.Sprintf("command: [sh, -c, 'echo ready; exec cat %s/$DUO_WORKFLOW_WORKFLOW_ID']", directory)
	if _, err := b.startWorker(ctx, run, command, "--trust-jobs", "--jobs="+strconv.Itoa(writingJobCount)); err != nil {
		return nil, err
	}
	jobs := make([]writingJob, writingJobCount)
	return jobs, runOnConnection(ctx, b.address, func(conn *connection) (err error) {
		for index := range jobs {
			job := &jobs[index]
			job.sessionID, job.owner = b.seed.sessionCount+1+index, b.seed.getUser(index)
			if job.input, err = run.createFIFO(); err != nil {
				return err
			}
			linkErr := os.Symlink(job.input.Name(), filepath.Join(directory, strconv.Itoa(job.sessionID)))
			if err := errors.Join(linkErr, conn.enqueueSession(job.owner, index)); err != nil {
				return err
			}
			if err := conn.followLogUntil(*job, "0", "ready"); err != nil {
				return err
			}
		}
		return nil
	})
}

// writeFillerLines gives each of jobs a line every lineInterval, until ctx is done.
func writeFillerLines(ctx context.Context, jobs []writingJob) {
	for ticks := time.Tick(lineInterval); ctx.Err() == nil; <-ticks {
		for _, job := range jobs {
			_, _ = job.input.WriteString(fillerLine) // It fails only after the run has ended.
		}
	}
}

// readLogEnd returns the offset of the end of the log of job.
func (c *connection) readLogEnd(job writingJob) (offset string, err error) {
	page := c.call(readLogEndpoint, job.owner.token, `{"sessionId":"%d","tailLines":1}`, job.sessionID)
	return page.extractField("nextOffset")
}

// followLogUntil long-polls the log of job from offset, until a page contains expected.
func (c *connection) followLogUntil(job writingJob, offset, expected string) (err error) {
	for {
		page := c.call(readLogEndpoint, job.owner.token,
			`{"sessionId":"%d","offset":"%s","waitSeconds":10}`, job.sessionID, offset)
		if err := page.expectOK(`"content"`); err != nil || bytes.Contains(page.body, []byte(expected)) {
			return err
		}
		if offset, err = page.extractField("nextOffset"); err != nil {
			return err
		}
	}
}
