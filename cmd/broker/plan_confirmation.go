package main

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	brokerv1 "example.com/broker/gen/broker/v1"
)

var errPlanNotConfirmed = errors.New("the plan was not confirmed, so no input was sent")

// isInteractive reports whether standard input, output and error are all terminals, so that a prompt cannot block a
// script that captures the output.
func isInteractive() bool {
	isTerminal := func(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }
	return isTerminal(os.Stdin) && isTerminal(os.Stdout) && isTerminal(os.Stderr)
}

// confirmPendingPlan writes the plan that session waits on to output, and returns its pending ID if the next line of
// input confirms it. It returns 0 if no plan is pending. Without it, a repeated command would approve the session's
// next plan unseen.
func confirmPendingPlan(
	ctx context.Context, session *brokerv1.Session, input io.Reader, output io.Writer,
) (pendingID int64, err error) {
	if session.GetStatus() != brokerv1.SessionStatus_SESSION_STATUS_PLAN_APPROVAL_REQUIRED {
		return 0, nil
	}
	var p printer
	p.printLine("Session %d proposes this plan:\n\n%s\n", session.GetId(), formatMessage(session))
	p.buffer.WriteString("Approve it? [y/N] ")
	if _, err := p.buffer.WriteTo(output); err != nil {
		return 0, err
	}
	// A read from a terminal cannot be canceled, so it runs in a goroutine that may outlive ctx.
	replies := make(chan string, 1)
	go func() {
		reply, _ := bufio.NewReader(input).ReadString('\n') // an error leaves a reply that is judged like any other
		replies <- strings.ToLower(strings.TrimSpace(reply))
	}()
	select {
	case reply := <-replies:
		if reply == "y" || reply == "yes" {
			return session.GetPending().GetId(), nil
		}
	case <-ctx.Done():
	}
	return 0, errPlanNotConfirmed
}
