package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"unicode"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// outputFlags select between human-readable text and JSON.
type outputFlags struct {
	JSON bool `name:"json" help:"Print the response as JSON."`
}

// printResponse writes response to standard output as one line of JSON if --json is set. Otherwise it writes the
// output of printText.
func (f outputFlags) printResponse(response proto.Message, printText func(*printer)) error {
	var p printer
	if !f.JSON {
		printText(&p)
	} else if err := p.printJSON(response); err != nil {
		return err
	}
	return p.flushToStdout()
}

// printer buffers the output of a command. It sanitizes all text, so that user-provided content cannot send control
// sequences to the terminal or break the layout of a table. The zero value is ready to use.
type printer struct {
	buffer bytes.Buffer
}

// flushToStdout writes the buffered output to standard output.
func (p *printer) flushToStdout() error {
	_, err := p.buffer.WriteTo(os.Stdout)
	return err
}

// printJSON prints message as one line of JSON, including the fields that have their default value.
func (p *printer) printJSON(message proto.Message) error {
	encoded, err := protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(message)
	if err != nil {
		return err
	}
	// protojson deliberately randomizes its whitespace. Compacting makes the output deterministic.
	var compacted bytes.Buffer
	if err := json.Compact(&compacted, encoded); err != nil {
		return err
	}
	// JSON requires an escape only for the C0 controls, but a terminal also interprets the others.
	for _, character := range compacted.String() {
		if unicode.IsControl(character) || unicode.Is(unicode.Bidi_Control, character) {
			fmt.Fprintf(&p.buffer, `\u%04x`, character)
		} else {
			p.buffer.WriteRune(character)
		}
	}
	return p.buffer.WriteByte('\n')
}

// printLine formats args like fmt.Sprintf, and prints the sanitized result and a newline.
func (p *printer) printLine(format string, args ...any) {
	p.buffer.WriteString(sanitizeForTerminal(fmt.Sprintf(format, args...)) + "\n")
}

var cellSeparatorReplacer = strings.NewReplacer("\n", " ", "\t", " ")

// printTable prints rows in aligned columns. It replaces newlines and tabs in a cell with spaces.
func (p *printer) printTable(rows [][]string) {
	const columnPadding = 2
	var table strings.Builder
	writer := tabwriter.NewWriter(&table, 0, 0, columnPadding, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			fmt.Fprint(writer, cellSeparatorReplacer.Replace(sanitizeForTerminal(cell)), "\t")
		}
		fmt.Fprintln(writer)
	}
	_ = writer.Flush() // A write to a strings.Builder cannot fail.
	for line := range strings.Lines(table.String()) {
		p.printLine("%s", strings.TrimRight(line, " \n"))
	}
}

// printList prints header and rows as a table. If rows is empty, it prints a notice that contains pluralName.
func (p *printer) printList(pluralName string, header []string, rows [][]string) {
	if len(rows) == 0 {
		p.printLine("There are no %s to show.", pluralName)
		return
	}
	p.printTable(append([][]string{header}, rows...))
}
