package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/google/renameio/v2"
)

// The environment variables that contain secrets. They have no flags, because other users can read the arguments of
// a process. reference_test.go has their descriptions for docs/reference/cli.md.
const (
	tokenVariable          = "BROKER_TOKEN"
	secretVariable         = "BROKER_SECRET"
	previousSecretVariable = "BROKER_PREVIOUS_SECRET"
	adminTokenVariable     = "BROKER_ADMIN_TOKEN"
	gitLabTokenVariable    = "BROKER_GITLAB_TOKEN"
	runnerTokenVariable    = "BROKER_GITLAB_RUNNER_TOKEN"
	signInSecretVariable   = "BROKER_GITLAB_SIGN_IN_SECRET"
	orbitSecretVariable    = "BROKER_ORBIT_SECRET"

	// fileVariableSuffix forms the name of the variable that contains the path of a file with the secret.
	fileVariableSuffix = "_FILE"
)

// The files in the data directory that contain generated secrets.
const (
	secretFileName     = "secret"
	adminTokenFileName = "admin-token"
)

const minServerSecretCharacters = 32

// readSecretFromEnv returns the value of the variable variableName, or the content of the file whose path is in
// variableName_FILE, without surrounding whitespace. It returns "" if neither is set, and an error if both are.
func readSecretFromEnv(variableName string) (string, error) {
	fileVariableName := variableName + fileVariableSuffix
	value, path := os.Getenv(variableName), os.Getenv(fileVariableName)
	switch {
	case value != "" && path != "":
		return "", fmt.Errorf("both %s and %s are set; unset one of them", variableName, fileVariableName)
	case path != "":
		return readSecretFile(path)
	}
	return strings.TrimSpace(value), nil
}

// readSecretFile returns the content of the file at path, without a byte order mark or surrounding whitespace.
func readSecretFile(path string) (string, error) {
	content, err := os.ReadFile(path)
	return strings.TrimSpace(strings.TrimPrefix(string(content), "\ufeff")), err
}

// readSecretForFlag reads the secret variableName, which is required if the flag flagName has a non-empty flagValue.
func readSecretForFlag(variableName, flagName, flagValue string) (string, error) {
	secret, err := readSecretFromEnv(variableName)
	if err != nil {
		return "", err
	}
	if secret == "" && flagValue != "" {
		return "", fmt.Errorf("with %s, %s is required", flagName, variableName)
	}
	return secret, nil
}

// readServerSecret reads the secret variableName, and checks its length. It returns "" if the secret is not set.
func readServerSecret(variableName string) (string, error) {
	secret, err := readSecretFromEnv(variableName)
	if err != nil {
		return "", err
	}
	return secret, checkServerSecretLength(variableName, secret)
}

// loadOrGenerateServerSecret returns the secret variableName if it is set, and otherwise the content of the file at
// path. If that file does not exist, it generates a secret and stores it there.
func loadOrGenerateServerSecret(variableName, path string) (string, error) {
	secret, err := readServerSecret(variableName)
	if err != nil || secret != "" {
		return secret, err
	}
	secret, err = readSecretFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		secret = rand.Text() + rand.Text()
		err = writeSecretFile(path, secret)
	}
	if err != nil {
		return "", err
	}
	return secret, checkServerSecretLength(variableName, secret)
}

// checkServerSecretLength returns an error that names variableName if secret is non-empty and too short.
func checkServerSecretLength(variableName, secret string) error {
	if secret != "" && utf8.RuneCountInString(secret) < minServerSecretCharacters {
		return fmt.Errorf(`%s must have %d characters or more; generate a value with "openssl rand -hex 32"`,
			variableName, minServerSecretCharacters)
	}
	return nil
}

// writeSecretFile atomically writes secret to a file at path that only its owner can read. A power failure cannot
// leave a partial file.
func writeSecretFile(path, secret string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(path, []byte(secret+"\n"), 0o600)
}
