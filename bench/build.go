package main

import (
	"context"
	"log"
	"os"
	"os/exec"
	"path/filepath"
)

const (
	portkeyPackage = "@portkey-ai/gateway"
	portkeyVersion = "1.15.2"

	hydraModule  = "github.com/ory/hydra/v2"
	hydraVersion = "v2.3.0"
	// hydraReplacement repeats a replace directive of Hydra's go.mod, because a tool's directives are not inherited.
	hydraReplacement = "github.com/gobuffalo/pop/v6=github.com/ory/pop/v6@v6.2.1-0.20241121111754-e5dfc0f3344b"
)

// getBrokerPath returns the path of the binary that buildBroker writes to workDirectory.
func getBrokerPath(workDirectory string) string {
	return filepath.Join(workDirectory, "broker")
}

// buildBroker builds the broker from the working tree into workDirectory.
func buildBroker(ctx context.Context, workDirectory string) error {
	log.Print("building the broker")
	return runGo(ctx, "", "build", "-o", getBrokerPath(workDirectory), "example.com/broker/cmd/broker")
}

// getPeerPath returns the path of the peer called name in the user's cache directory.
func getPeerPath(name string) (string, error) {
	cacheDirectory, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	return filepath.Join(cacheDirectory, "broker-peers", name), nil
}

// getHydraPath returns the path of the Hydra binary.
func getHydraPath() (string, error) { return getPeerPath("hydra-" + hydraVersion) }

// getPortkeyDirectory returns the npm prefix of the Portkey gateway.
func getPortkeyDirectory() (string, error) { return getPeerPath("portkey-" + portkeyVersion) }

// getPortkeyScriptPath returns the path of the script that starts the Portkey gateway.
func getPortkeyScriptPath() (string, error) {
	directory, err := getPortkeyDirectory()
	return filepath.Join(directory, "node_modules", portkeyPackage, "build", "start-server.js"), err
}

// installPortkey installs the Portkey gateway unless it is cached. It runs no code of the installed packages.
func installPortkey(ctx context.Context) error {
	directory, err := getPortkeyDirectory()
	if err != nil {
		return err
	}
	// npm writes this file after the packages.
	if _, err := os.Stat(filepath.Join(directory, "package-lock.json")); err == nil {
		return nil
	}
	log.Printf("installing the Portkey gateway into %s", directory)
	return runSubprocess(exec.CommandContext(ctx, "npm", "install", "--ignore-scripts", "--no-audit", "--no-fund",
		"--no-update-notifier", "--prefix", directory, portkeyPackage+"@"+portkeyVersion))
}

// buildHydra builds Hydra unless it is cached. It uses a temporary module, which keeps Hydra's dependencies out of the
// broker's go.mod.
func buildHydra(ctx context.Context) error {
	hydraPath, err := getHydraPath()
	if err != nil {
		return err
	}
	if _, err := os.Stat(hydraPath); err == nil {
		return nil
	}
	log.Printf("building Hydra into %s, which takes minutes", hydraPath)
	moduleDirectory, err := createWorkDirectory()
	if err != nil {
		return err
	}
	defer os.RemoveAll(moduleDirectory)
	for _, args := range [][]string{
		{"mod", "init", "peer"},
		{"mod", "edit", "-replace", hydraReplacement},
		{"get", "-tool", hydraModule + "@" + hydraVersion},
		{"build", "-o", hydraPath, hydraModule},
	} {
		if err := runGo(ctx, moduleDirectory, args...); err != nil {
			return err
		}
	}
	return nil
}
