package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/setup"
)

var setupFileExtensions = []string{".yaml", ".yml", ".json"}

// readSetupFiles reads each of paths, which is a file, a directory, or "-" for standard input.
func readSetupFiles(paths []string) ([]*brokerv1.SetupFile, error) {
	var files []*brokerv1.SetupFile
	totalBytes := 0
	for _, path := range paths {
		filePaths, err := expandSetupPath(path)
		if err != nil {
			return nil, err
		}
		for _, filePath := range filePaths {
			content, err := readInputFile(filePath, setup.MaxBytes)
			if err != nil {
				return nil, err
			}
			if totalBytes += len(content); totalBytes > setup.MaxBytes {
				return nil, fmt.Errorf("the setup files together exceed the limit of %d bytes", setup.MaxBytes)
			}
			name := strings.ToValidUTF8(filePath, "\uFFFD")
			if filePath == "-" {
				name = "stdin"
			}
			files = append(files, &brokerv1.SetupFile{Name: name, Content: content})
		}
	}
	return files, nil
}

// expandSetupPath returns the setup files beneath path if it is a directory, and otherwise path itself.
func expandSetupPath(path string) ([]string, error) {
	if path == "-" || !isDirectory(path) {
		return []string{path}, nil
	}
	filePaths, err := listSetupFiles(path)
	if err == nil && len(filePaths) == 0 {
		err = fmt.Errorf("the directory %s has no file that ends in %s", path, strings.Join(setupFileExtensions, ", "))
	}
	return filePaths, err
}

// listSetupFiles returns the setup files beneath directory, ordered by name. It skips hidden files and directories. It
// follows symbolic links, because --prune would remove the entries of a skipped file.
func listSetupFiles(directory string) ([]string, error) {
	entries, err := os.ReadDir(directory)
	if err != nil {
		return nil, err
	}
	var filePaths []string
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		path := filepath.Join(directory, entry.Name())
		info, err := os.Stat(path) // fails for a broken link, and ends a cycle of links
		if err != nil {
			return nil, err
		}
		if info.IsDir() {
			nestedPaths, err := listSetupFiles(path)
			if err != nil {
				return nil, err
			}
			filePaths = append(filePaths, nestedPaths...)
		} else if slices.Contains(setupFileExtensions, strings.ToLower(filepath.Ext(path))) {
			filePaths = append(filePaths, path)
		}
	}
	return filePaths, nil
}

func isDirectory(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
