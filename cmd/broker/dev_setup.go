package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/broker/client"
	"example.com/broker/examples"
	brokerv1 "example.com/broker/gen/broker/v1"
)

const (
	// devWorkerService is the service that the built-in worker authenticates as. Its presence also identifies a
	// database that `broker dev` has initialized.
	devWorkerService = "broker-dev"
	// devMarkerFile, in the data directory, identifies such an embedded database even after `broker apply --prune` has
	// removed devWorkerService.
	devMarkerFile = "dev-initialized"
	// missingTokenText replaces the token of an example user or service that the stored setup lacks.
	missingTokenText = "(not in the setup)"
)

var errSetupConflict = errors.New(`the database already contains another setup, which the example would modify; ` +
	`use "broker serve" with this database, or run "broker dev" with another --data-dir`)

// prepareSetup applies examples.Setup to an empty database. It keeps the setup of a database that an earlier run
// initialized, and reports whether that differs from the example. It returns errSetupConflict, and changes nothing, if
// the database has any other setup.
func (c *devCommand) prepareSetup(ctx context.Context, adminClient *client.Client) (isModified bool, err error) {
	stored, err := listStoredEntries(ctx, adminClient)
	if err != nil {
		return false, err
	}
	if len(stored) == 0 {
		if _, err := adminClient.Admin.Apply(ctx, &brokerv1.ApplyRequest{Content: examples.Setup}); err != nil {
			return false, err
		}
	} else if isModified, err = differsFromExample(ctx, adminClient); err != nil {
		return false, err
	}

	hasWorkerService := slices.ContainsFunc(stored, isDevWorkerService)
	if isModified && !hasWorkerService && !c.hasMarkerFile() {
		return false, errSetupConflict
	}
	if !hasWorkerService {
		if err := addDevWorkerService(ctx, adminClient); err != nil {
			return false, err
		}
	}
	return isModified, c.writeMarkerFile()
}

func isDevWorkerService(entry *brokerv1.Entry) bool {
	return entry.GetKind() == "service" && entry.GetName() == devWorkerService
}

// listStoredEntries returns every entry of the stored setup, which is what a file without entries would keep.
func listStoredEntries(ctx context.Context, adminClient *client.Client) ([]*brokerv1.Entry, error) {
	preview, err := adminClient.Admin.Apply(ctx, &brokerv1.ApplyRequest{Content: []byte("services: []"), DryRun: true})
	return preview.GetKept(), err
}

// differsFromExample reports whether the stored setup, apart from devWorkerService, is not exactly examples.Setup.
func differsFromExample(ctx context.Context, adminClient *client.Client) (bool, error) {
	preview, err := adminClient.Admin.Apply(ctx, &brokerv1.ApplyRequest{Content: examples.Setup, DryRun: true})
	if client.IsTransient(err) {
		return false, err
	}
	hasConflict := client.RefusalOf(err) != nil
	if err != nil && !hasConflict {
		return false, err
	}
	otherEntries := slices.DeleteFunc(preview.GetKept(), isDevWorkerService)
	return hasConflict || len(otherEntries)+len(preview.GetAdded())+len(preview.GetChanged()) > 0, nil
}

// addDevWorkerService adds devWorkerService as a worker for every stored top-level group.
func addDevWorkerService(ctx context.Context, adminClient *client.Client) error {
	stored, err := listStoredEntries(ctx, adminClient)
	if err != nil {
		return err
	}
	var quotedPaths []string
	for _, entry := range stored {
		if entry.GetKind() == "group" && !strings.Contains(entry.GetName(), "/") {
			quotedPaths = append(quotedPaths, fmt.Sprintf("%q", entry.GetName()))
		}
	}
	if len(quotedPaths) == 0 {
		return errors.New(`the stored setup has no group for the worker; run "broker dev" with another --data-dir`)
	}
	content := fmt.Appendf(nil, "services: [{name: %s, can: [work], groups: [%s]}]",
		devWorkerService, strings.Join(quotedPaths, ", "))
	_, err = adminClient.Admin.Apply(ctx, &brokerv1.ApplyRequest{Content: content})
	return err
}

// hasMarkerFile reports whether the database is the embedded one, and its data directory has devMarkerFile.
func (c *devCommand) hasMarkerFile() bool {
	_, err := os.Stat(filepath.Join(c.Server.DataDir, devMarkerFile))
	return err == nil && c.Server.DatabaseURL == ""
}

// writeMarkerFile creates devMarkerFile if the database is the embedded one.
func (c *devCommand) writeMarkerFile() error {
	if c.Server.DatabaseURL != "" {
		return nil
	}
	return os.WriteFile(filepath.Join(c.Server.DataDir, devMarkerFile), nil, 0o600)
}

// createExampleTokens creates an API token for devWorkerService and for each user and service of the example, and
// returns the tokens by the name of their owner. An owner that the stored setup lacks gets missingTokenText.
func createExampleTokens(ctx context.Context, adminClient *client.Client) (map[string]string, error) {
	requests := []*brokerv1.CreateTokenRequest{
		{User: "developer"}, {User: "reporter"}, {User: "maintainer"},
		{Service: "chatops"}, {Service: "gateway"}, {Service: "on-call"}, {Service: devWorkerService},
	}
	tokens := map[string]string{}
	for _, request := range requests {
		response, err := adminClient.Admin.CreateToken(ctx, request)
		if client.IsTransient(err) || (err != nil && request.GetService() == devWorkerService) {
			return nil, err
		}
		tokens[cmp.Or(request.GetUser(), request.GetService())] = cmp.Or(response.GetSecret(), missingTokenText)
	}
	return tokens, nil
}
