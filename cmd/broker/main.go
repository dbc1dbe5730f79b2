// Command broker is the server, the worker and the command-line client of the session broker for GitLab Duo agents.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"syscall"

	"connectrpc.com/connect/v2"
	"github.com/alecthomas/kong"

	"example.com/broker/client"
	"example.com/broker/internal/admin"
	"example.com/broker/internal/runner/sandbox"
)

// rootCommand is the kong grammar. The help output and docs/reference/cli.md are generated from its struct tags and
// from the Help methods of the commands.
type rootCommand struct {
	Dev    devCommand    `cmd:"" group:"Run" help:"Run a local broker with an example setup and a worker."`
	Serve  serveCommand  `cmd:"" group:"Run" help:"Migrate the database, and serve the API and MCP."`
	Worker workerCommand `cmd:"" group:"Run" help:"Claim queued sessions, and run the commands of their flows."`
	Job    jobCommand    `cmd:"" group:"Run" help:"Claim and run one session inside a GitLab CI job."`

	Session  sessionCommands  `cmd:"" group:"Use" help:"Start, watch, answer and cancel sessions."`
	Explain  explainCommand   `cmd:"" group:"Use" help:"Show the result of each authorization check for a session start."`
	Flow     flowCommands     `cmd:"" group:"Use" help:"List, enable and disable the flows of a project or a group."`
	Settings settingsCommands `cmd:"" group:"Use" help:"Show and change the settings of a project or a group."`

	Apply      applyCommand      `cmd:"" group:"Manage" help:"Apply setup files, and print the changes."`
	Export     exportCommand     `cmd:"" group:"Manage" help:"Print the stored setup as a setup file."`
	Token      tokenCommands     `cmd:"" group:"Manage" help:"Create, list and revoke API tokens."`
	Halt       haltCommand       `cmd:"" group:"Manage" help:"Emergency stop: block session starts and session tokens."`
	Resume     resumeCommand     `cmd:"" group:"Manage" help:"Remove a halt."`
	Audit      auditCommand      `cmd:"" group:"Manage" help:"List audit events, newest first."`
	Usage      usageCommand      `cmd:"" group:"Manage" help:"Report sessions, run time, tokens and cost."`
	Keys       keysCommands      `cmd:"" group:"Manage" help:"Manage the keys that sign session tokens."`
	Doctor     doctorCommand     `cmd:"" group:"Manage" help:"Check the database and the external services, and suggest fixes."`
	Completion completionCommand `cmd:"" group:"Manage" help:"Print a shell completion script."`
	Version    versionCommand    `cmd:"" group:"Manage" help:"Print the version."`
}

const description = `Starts Duo agent sessions, and issues each job a token that is limited to the permissions of the
requesting user.

To try it, run "broker dev". Commands that call a running broker read its URL from --url and the API token from
BROKER_TOKEN.`

const (
	exitCodeFailure = 1
	exitCodeUsage   = 2
	exitCodeRefused = 3
)

func main() {
	if slices.Equal(os.Args[1:], []string{sandbox.SupervisorArgument}) {
		if err := sandbox.RunSupervisor(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(exitCodeFailure)
		}
		return
	}
	parser := newParser(&rootCommand{})
	handleCompletionRequest(parser)

	arguments := os.Args[1:]
	if len(arguments) == 0 {
		arguments = []string{"--help"}
	}
	command, err := parser.Parse(arguments)
	if err != nil {
		printError(err.Error() + "\nRun the command with --help to see its usage.")
		os.Exit(exitCodeUsage)
	}

	ctx, stopSignalHandling := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// Restore the default handlers after the first signal, so that a second signal terminates the process.
	context.AfterFunc(ctx, stopSignalHandling)
	command.BindTo(ctx, (*context.Context)(nil))
	if err := command.Run(); err != nil {
		message, exitCode := describeError(err)
		printError(message)
		os.Exit(exitCode)
	}
}

// newParser returns a parser that stores arguments and BROKER_* environment variables in root.
func newParser(root *rootCommand) *kong.Kong {
	return kong.Must(root,
		kong.Name("broker"),
		kong.Description(description),
		kong.DefaultEnvars("BROKER"),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
		// These flag defaults are constants that other code also uses.
		kong.Vars{
			"jobs":           strconv.Itoa(defaultMaxConcurrentJobs),
			"token_lifetime": admin.DefaultTokenLifetime.String(),
			"sign_after":     admin.DefaultSignAfter.String(),
		},
	)
}

// describeError returns the message and the exit code for the error of a command.
func describeError(err error) (message string, exitCode int) {
	if refusal := client.RefusalOf(err); refusal != nil {
		message = refusal.Reason.String() + ": " + refusal.Guidance
		if client.IsTransient(err) {
			return message, exitCodeFailure
		}
		return message, exitCodeRefused
	}
	// Connect reports an HTTP 404, which a wrong URL causes, as CodeUnimplemented.
	code := connect.CodeOf(err)
	if code == connect.CodeUnavailable || code == connect.CodeUnimplemented {
		const format = "no broker answered (%v). Check that it is running, and that --url or BROKER_URL is its URL."
		return fmt.Sprintf(format, err), exitCodeFailure
	}
	return err.Error(), exitCodeFailure
}

func printError(message string) {
	fmt.Fprintln(os.Stderr, "broker:", sanitizeForTerminal(message))
}
