package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"example.com/broker/internal/platform/postgres/embedded"
	"example.com/broker/internal/server"
)

type doctorCommand struct {
	upstreamFlags
	outputFlags
}

func (*doctorCommand) Help() string {
	return `Run it with the same environment variables, and the same database, GitLab and Orbit flags, as
"broker serve". It modifies nothing, and exits with 1 if a check fails.`
}

func (c *doctorCommand) Run(ctx context.Context) error {
	gitLabConfig, gitLabErr := c.buildGitLabConfig()
	orbitConfig, orbitErr := c.buildOrbitConfig()
	_, signInErr := c.buildSignInConfig()
	secret, secretErr := readServerSecret(secretVariable)
	if err := errors.Join(gitLabErr, orbitErr, signInErr, secretErr); err != nil {
		return err
	}
	config := server.DoctorConfig{DatabaseURL: c.DatabaseURL, Secret: secret, GitLab: gitLabConfig, Orbit: orbitConfig}
	if c.DatabaseURL == "" {
		databaseURL, closeDatabase, err := embedded.OpenExisting(ctx, c.getDataDir())
		if err != nil {
			return err
		}
		defer closeDatabase()
		config.DatabaseURL = databaseURL
		// If the file is unreadable, the secret is empty, and RunChecks reports that as a failed check.
		storedSecret, _ := readSecretFile(filepath.Join(c.getDataDir(), secretFileName))
		config.Secret = cmp.Or(secret, storedSecret)
	}

	findings, err := server.RunChecks(ctx, config)
	if err != nil {
		return err
	}
	if err := c.printFindings(findings); err != nil {
		return err
	}
	isFailure := func(finding server.Finding) bool { return finding.Outcome == server.OutcomeFailed }
	if slices.ContainsFunc(findings, isFailure) {
		return errors.New("a check failed")
	}
	return nil
}

// printFindings writes findings to standard output, as JSON or as a table.
func (c *doctorCommand) printFindings(findings []server.Finding) error {
	if c.JSON {
		return json.NewEncoder(os.Stdout).Encode(struct {
			Findings []server.Finding `json:"findings"`
		}{findings})
	}
	var rows [][]string
	for _, finding := range findings {
		rows = append(rows, []string{string(finding.Outcome), finding.Subject, finding.Detail})
		if finding.Remedy != "" {
			rows = append(rows, []string{"", "", "→ " + finding.Remedy})
		}
	}
	var p printer
	p.printTable(rows)
	return p.flushToStdout()
}
