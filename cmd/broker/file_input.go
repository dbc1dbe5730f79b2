package main

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"example.com/broker/internal/access"
)

// readInputFile returns the content of the file at path, or of standard input if path is "-". It returns an error if
// the content exceeds maxBytes.
func readInputFile(path string, maxBytes int) ([]byte, error) {
	file := os.Stdin
	if path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return nil, err
		}
		defer file.Close()
	}
	content, err := io.ReadAll(io.LimitReader(file, int64(maxBytes)+1))
	if err != nil {
		return nil, err
	}
	if len(content) > maxBytes {
		return nil, fmt.Errorf("%s is larger than the limit of %d bytes", file.Name(), maxBytes)
	}
	return content, nil
}

// textFileFlag is a flag whose argument is a path, and whose value is the text of that file: UTF-8 with LF line
// endings, without a byte order mark or trailing newlines.
type textFileFlag string

func (f *textFileFlag) UnmarshalText(path []byte) error {
	content, err := readInputFile(string(path), access.MaxRequestBytes)
	if err != nil {
		return err
	}
	decoder := transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator)
	decoded, _, err := transform.Bytes(decoder, content)
	if err != nil {
		return fmt.Errorf("%s is not UTF-8 or UTF-16 text", path)
	}
	*f = textFileFlag(strings.TrimRight(strings.ReplaceAll(string(decoded), "\r\n", "\n"), "\n"))
	return nil
}
