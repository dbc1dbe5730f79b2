package main

import (
	"fmt"

	"github.com/alecthomas/kong"
	"github.com/posener/complete"
	"github.com/willabides/kongplete"
)

// completionScripts maps a shell to its script. Each script runs the broker with the partial command line in
// COMP_LINE, so an installed script stays valid when commands and flags change.
var completionScripts = map[string]string{
	"bash": `complete -o default -C broker broker`,
	"zsh": `(( $+functions[compdef] )) || { autoload -Uz compinit && compinit }
autoload -Uz bashcompinit && bashcompinit
complete -o default -C broker broker`,
	"fish": `complete --command broker --no-files ` +
		`--arguments '(COMP_LINE=(commandline --cut-at-cursor --current-process) broker)'`,
}

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"Shell: bash, zsh or fish."`
}

func (*completionCommand) Help() string {
	return `With broker on PATH, add one line to the startup file of the shell:

    ~/.bashrc                   eval "$(broker completion bash)"
    ~/.zshrc                    eval "$(broker completion zsh)"
    ~/.config/fish/config.fish  broker completion fish | source`
}

func (c *completionCommand) Run() error {
	_, err := fmt.Println(completionScripts[c.Shell])
	return err
}

// handleCompletionRequest prints the completion candidates of parser and exits if COMP_LINE is set. Otherwise it
// does nothing.
func handleCompletionRequest(parser *kong.Kong) {
	kongplete.Complete(parser, kongplete.WithPredictor("file", complete.PredictFiles("*")))
}
