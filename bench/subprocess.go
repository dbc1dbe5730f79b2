package main

import (
	"context"
	"fmt"
	"os/exec"
)

// captureOutput runs cmd and returns its stdout and stderr. If cmd fails, the error includes that output.
func captureOutput(cmd *exec.Cmd) (string, error) {
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return string(output), nil
}

// runSubprocess runs cmd, and discards its output unless it fails.
func runSubprocess(cmd *exec.Cmd) error {
	_, err := captureOutput(cmd)
	return err
}

// runGo runs the go command with args in workingDirectory, or in the current directory if that is empty.
func runGo(ctx context.Context, workingDirectory string, args ...string) error {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = workingDirectory
	return runSubprocess(cmd)
}
