package main

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const (
	payloadBytes    = 200_000_000
	payloadFileName = "payload"
)

var (
	metricRatioToDirectPush = metric{name: "ratio to direct push", unit: "x", decimalPlaces: 2}
	metricMemoryGrowth      = metric{name: "memory growth", unit: " MiB", decimalPlaces: 1}
)

// gitRepository is a Git repository on the local disk.
type gitRepository struct {
	directory string
}

// benchmarkProxyPush measures two pushes of one large commit: directly to GitLab, and through the broker to another
// project, which does not have the commit yet.
func benchmarkProxyPush(
	ctx context.Context,
	run *benchmarkRun,
	broker *brokerServer,
	gitLab *gitLabFixture,
) (result, error) {
	local := gitRepository{directory: filepath.Join(run.tempDirectory, "repository")}
	if err := local.initWithPayload(ctx); err != nil {
		return nil, err
	}
	conn, err := dialConnection(ctx, broker.address)
	if err != nil {
		return nil, err
	}
	session, err := conn.startRunningSession(broker.seed.getUser(0), 0)
	if err != nil {
		return nil, broker.process.attachLogTail(err)
	}
	branchRef := "refs/heads/duo/" + session.id + "/payload"
	measurePush := func(baseURL, token string, developer *user) (time.Duration, error) {
		// The fake creates the repository on first access, so this call precedes the timing.
		remote := gitRepository{directory: gitLab.fake.GetRepositoryDirectory(int64(getProjectID(developer.projectIndex)))}
		startTime := time.Now()
		if err := local.pushHead(ctx, baseURL+"/"+developer.project+".git", token, branchRef); err != nil {
			return 0, err
		}
		elapsed := time.Since(startTime)
		return elapsed, remote.verifyPayload(ctx, branchRef)
	}

	directDuration, err := measurePush(gitLab.fake.URL, gitLab.serviceAccountToken, broker.seed.getUser(1))
	if err != nil {
		return nil, err
	}
	initialMiB, err := broker.process.readResidentMiB()
	if err != nil {
		return nil, err
	}
	var proxiedDuration time.Duration
	peakMiB, err := broker.process.measurePeakMiB(func() (err error) {
		proxiedDuration, err = measurePush(broker.getURL()+"/git", session.token, session.owner)
		return err
	})
	if err != nil {
		return nil, err
	}
	return result{
		metricDuration:          proxiedDuration.Seconds(),
		metricRatioToDirectPush: proxiedDuration.Seconds() / directDuration.Seconds(),
		metricMemory:            peakMiB,
		metricMemoryGrowth:      peakMiB - initialMiB,
	}, nil
}

// newCommand returns a git command with args that runs in the repository, without the user's Git configuration.
func (r gitRepository) newCommand(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir = r.directory
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0"}
	return cmd
}

// pushHead pushes HEAD to branchRef at remoteURL, and authenticates with token.
func (r gitRepository) pushHead(ctx context.Context, remoteURL, token, branchRef string) error {
	cmd := r.newCommand(ctx, "push", remoteURL, "HEAD:"+branchRef)
	cmd.Env = append(cmd.Env,
		"GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=http.extraHeader",
		"GIT_CONFIG_VALUE_0=Authorization: Basic "+base64.StdEncoding.EncodeToString([]byte("oauth2:"+token)),
	)
	return runSubprocess(cmd)
}

// initWithPayload creates the repository with one commit of payloadBytes random bytes. It stores them in a pack file,
// which minimizes Git's own share of the duration of a push.
func (r gitRepository) initWithPayload(ctx context.Context) error {
	if err := os.Mkdir(r.directory, 0o700); err != nil {
		return err
	}
	file, err := os.Create(filepath.Join(r.directory, payloadFileName))
	if err != nil {
		return err
	}
	_, copyErr := io.CopyN(file, rand.Reader, payloadBytes)
	if err := errors.Join(copyErr, file.Close()); err != nil {
		return err
	}
	for _, args := range [][]string{
		{"init"},
		{"-c", "core.bigFileThreshold=1m", "-c", "core.compression=0", "add", payloadFileName},
		{"-c", "user.name=Bench", "-c", "user.email=bench@example.com", "commit", "--message", "Add payload"},
	} {
		if err := runSubprocess(r.newCommand(ctx, args...)); err != nil {
			return err
		}
	}
	return nil
}

// verifyPayload returns an error unless the payload file at branchRef has payloadBytes bytes.
func (r gitRepository) verifyPayload(ctx context.Context, branchRef string) error {
	output, err := captureOutput(r.newCommand(ctx, "cat-file", "-s", branchRef+":"+payloadFileName))
	if err != nil {
		return err
	}
	actualSize := strings.TrimSpace(output)
	if actualSize != strconv.Itoa(payloadBytes) {
		return fmt.Errorf("expected %d bytes in the pushed file, got %s", payloadBytes, actualSize)
	}
	return nil
}
