package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const referencePath = "../../docs/reference/cli.md"

var updateReference = flag.Bool("update", false, "regenerate docs/reference/cli.md")

// TestReference_MatchesCommands is also the generator of the page: `make generate` runs it with -update.
func TestReference_MatchesCommands(t *testing.T) {
	t.Parallel()
	expected := renderReference(newParser(&rootCommand{}).Model)
	if *updateReference {
		require.NoError(t, os.WriteFile(referencePath, []byte(expected), 0o644))
	}
	actual, err := os.ReadFile(referencePath)
	require.NoError(t, err)
	assert.Equal(t, expected, string(actual), `run "make generate"`)
}

const referenceIntroduction = `<!-- Generated from cmd/broker by "make generate". -->
# Command-line reference

Every flag can also be set through the environment variable in its row; the flag takes precedence. Secrets have
[variables without a flag](#variables-without-a-flag). A duration has the syntax of Go, such as 90s, 30m or 2160h. A
TIME is a duration before the current time (2h), a local date (2027-01-31) or an RFC 3339 timestamp.
`

// renderReference returns the Markdown reference for all commands of application.
func renderReference(application *kong.Application) string {
	var page strings.Builder
	page.WriteString(referenceIntroduction)
	commands := application.Leaves(true)

	var rows [][]string
	for _, command := range commands {
		anchor := strings.ReplaceAll(command.FullPath(), " ", "-")
		rows = append(rows, []string{fmt.Sprintf("[`%s`](#%s)", command.FullPath(), anchor), formatProse(command.Help)})
	}
	writeTable(&page, []string{"Command", "Description"}, rows)

	page.WriteString("\n## Exit codes\n")
	writeTable(&page, []string{"Code", "Meaning"}, [][]string{
		{"0", "Success."},
		{fmt.Sprint(exitCodeFailure), "Failure, including an unreachable broker and a transient refusal."},
		{fmt.Sprint(exitCodeUsage), "The arguments or flags cannot be parsed, or fail validation."},
		{fmt.Sprint(exitCodeRefused), "The broker refused the request. See [Refusal reasons](reasons.md)."},
	})
	for _, command := range commands {
		writeCommand(&page, command)
	}
	writeVariables(&page)
	return page.String()
}

func writeCommand(page *strings.Builder, command *kong.Node) {
	usage := command.FullPath()
	var argumentRows [][]string
	for _, argument := range command.Positional {
		usage += " " + argument.Summary()
		argumentRows = append(argumentRows, []string{formatCode(argument.Summary()), formatProse(argument.Help)})
	}
	if len(command.Flags) > 0 {
		usage += " [flags]"
	}
	fmt.Fprintf(page, "\n## %s\n\n%s\n\n```text\n%s\n```\n", command.FullPath(), formatProse(command.Help), usage)
	if command.Detail != "" {
		writeDetail(page, command.Detail)
	}
	writeTable(page, []string{"Argument", "Description"}, argumentRows)

	if command.Name == "dev" {
		page.WriteString("\nThe flags are those of [`broker serve`](#broker-serve).\n")
		return
	}
	writeFlags(page, command.Flags)
}

// writeDetail converts the help text detail to Markdown. An indented paragraph becomes a code block.
func writeDetail(page *strings.Builder, detail string) {
	const indent = "    "
	for paragraph := range strings.SplitSeq(detail, "\n\n") {
		if code, isCode := strings.CutPrefix(paragraph, indent); isCode {
			fmt.Fprintf(page, "\n```text\n%s\n```\n", strings.ReplaceAll(code, "\n"+indent, "\n"))
		} else {
			fmt.Fprintf(page, "\n%s\n", formatProse(paragraph))
		}
	}
}

// writeFlags writes one table for the flags without a group, and one for each group.
func writeFlags(page *strings.Builder, flags []*kong.Flag) {
	groupTitles := []string{""}
	rowsByGroup := map[string][][]string{}
	for _, commandFlag := range flags {
		title := ""
		if commandFlag.Group != nil {
			title = commandFlag.Group.Title
		}
		if !slices.Contains(groupTitles, title) {
			groupTitles = append(groupTitles, title)
		}
		rowsByGroup[title] = append(rowsByGroup[title], []string{
			formatFlagSyntax(commandFlag),
			formatCode(strings.Join(commandFlag.Envs, ", ")),
			formatCode(commandFlag.Default),
			formatProse(describeFlag(commandFlag, flags)),
		})
	}
	for _, title := range groupTitles {
		if title != "" {
			fmt.Fprintf(page, "\n### %s\n", title)
		}
		writeTable(page, []string{"Flag", "Environment variable", "Default", "Description"}, rowsByGroup[title])
	}
}

// formatFlagSyntax returns the names of commandFlag, with its placeholder unless the default is shown instead.
func formatFlagSyntax(commandFlag *kong.Flag) string {
	syntax := "--" + commandFlag.Name
	if commandFlag.Short != 0 {
		syntax = fmt.Sprintf("-%c, %s", commandFlag.Short, syntax)
	}
	if !commandFlag.IsBool() && !commandFlag.HasDefault {
		syntax += "=" + commandFlag.FormatPlaceHolder()
	}
	return formatCode(syntax)
}

// describeFlag returns the help text of commandFlag, followed by its aliases and its constraints among allFlags.
func describeFlag(commandFlag *kong.Flag, allFlags []*kong.Flag) string {
	sentences := []string{commandFlag.Help}
	for _, alias := range commandFlag.Aliases {
		sentences = append(sentences, "Alias: --"+alias+".")
	}
	var exclusiveFlags []string
	for _, other := range allFlags {
		if other != commandFlag && len(other.Xor) > 0 && slices.Equal(other.Xor, commandFlag.Xor) {
			exclusiveFlags = append(exclusiveFlags, "--"+other.Name)
		}
	}
	alternatives := strings.Join(exclusiveFlags, " or ")
	switch {
	case commandFlag.Required && alternatives != "":
		sentences = append(sentences, "Either this flag or "+alternatives+" is required.")
	case commandFlag.Required:
		sentences = append(sentences, "Required.")
	case alternatives != "":
		sentences = append(sentences, "Cannot be combined with "+alternatives+".")
	}
	return strings.Join(sentences, " ")
}

func writeVariables(page *strings.Builder) {
	const serverCommands = "`serve`, `dev`, `doctor`"
	header := []string{"Environment variable", "Commands", "Description"}
	newRow := func(name, commands, description string) []string {
		return []string{formatCode(name), commands, formatProse(description)}
	}

	fmt.Fprintf(page, "\n## Variables without a flag\n\n"+
		"Each of these secrets can instead be read from a file: put its path in the same variable with the suffix `%s`,\n"+
		"such as `%s`. Setting both variables is an error.\n", fileVariableSuffix, tokenVariable+fileVariableSuffix)
	minLength := fmt.Sprintf(" %d characters or more.", minServerSecretCharacters)
	writeTable(page, header, [][]string{
		newRow(tokenVariable, "all with `--url`", "Token with which the command authenticates. Required."),
		newRow(secretVariable, serverCommands, "Encrypts the signing keys."+minLength+
			" Required by \"broker serve\" with --database-url; otherwise generated in --data-dir if not set."),
		newRow(previousSecretVariable, "`serve`, `dev`", "Previous value of BROKER_SECRET, while it is being changed."),
		newRow(adminTokenVariable, "`serve`, `dev`", "Bootstrap admin token."+minLength+
			" With the embedded Postgres, it is generated in --data-dir if not set."),
		newRow(gitLabTokenVariable, "`serve`, `doctor`",
			"GitLab token that reads users, projects and roles. Required with --gitlab-url."),
		newRow(runnerTokenVariable, "`serve`, `doctor`",
			"GitLab token that creates pipelines. Required with --gitlab-runner-project."),
		newRow(signInSecretVariable, "`serve`, `doctor`",
			"Secret of the OAuth application. Required with --gitlab-sign-in-app."),
		newRow(orbitSecretVariable, serverCommands, "Signs the tokens for Orbit. Required with --orbit-address."),
	})

	page.WriteString("\nThe setup file names the following secrets. Their files are read on each use.\n")
	writeTable(page, header, [][]string{
		newRow("BROKER_ACCOUNT_TOKEN_*", "`serve`, `doctor`", "GitLab token of a service account."),
		newRow("BROKER_MODEL_KEY_*", "`serve`, `doctor`", "API key of a model provider."),
	})
	page.WriteString("\nThe following variables have no file form.\n")
	writeTable(page, header, [][]string{
		newRow("OTEL_*", "`serve`, `dev`",
			"Standard OpenTelemetry variables. OTEL_EXPORTER_OTLP_ENDPOINT enables tracing, with OTLP over HTTP."),
		newRow("GOGC", "`serve`, `dev`", "If set, the broker does not tune the garbage collector."),
		newRow("XDG_DATA_HOME", serverCommands, "Replaces ~/.local/share in the default of --data-dir."),
		newRow("TMPDIR", "`worker`, `job`, `dev`", "Parent directory of the job directories."),
	})
}

// writeTable writes a Markdown table, or nothing if rows is empty.
func writeTable(page *strings.Builder, header []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	fmt.Fprintf(page, "\n| %s |\n|%s\n", strings.Join(header, " | "), strings.Repeat("---|", len(header)))
	for _, row := range rows {
		fmt.Fprintf(page, "| %s |\n", strings.Join(row, " | "))
	}
}

// codePattern matches the parts of a help text that are code: quoted commands, flags, variables, URLs and paths.
var codePattern = regexp.MustCompile(
	`"[a-z ]+"|--[a-z-]+|\b[A-Z]*_[A-Z_]*\b|https?://host:port|\B~?/[a-z./-]*[a-z]`)

// formatProse formats the code in helpText as Markdown code spans.
func formatProse(helpText string) string {
	return codePattern.ReplaceAllStringFunc(helpText, func(code string) string {
		return formatCode(strings.Trim(code, `"`))
	})
}

func formatCode(code string) string {
	if code == "" {
		return ""
	}
	return "`" + code + "`"
}
