// Command setupdoc documents the keys of the setup file, from the struct tags of setup.File.
//
// Usage:
//
//	setupdoc schema     print the JSON Schema, for editors
//	setupdoc markdown   print the reference page
//
// The tags of a field are:
//
//	yaml      the key
//	help      the description, with code in braces, because a tag cannot contain a backtick
//	type      the type of the field's scalars, which is a key of scalarTypes; omitted for strings
//	section   the title of the reference section, if the field holds entries with keys of their own
//
// and exactly one of:
//
//	required  the key must be present
//	default   the value that applies if the key is omitted
//	omitted   the meaning of an omitted key, if no value expresses it
package main

import (
	"log"
	"os"
	"reflect"

	"example.com/broker/internal/setup"
)

const usage = "usage: setupdoc schema|markdown"

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal(usage)
	}
	keys, err := listKeys(reflect.TypeFor[setup.File]())
	if err != nil {
		log.Fatal(err)
	}
	switch os.Args[1] {
	case "schema":
		err = writeSchema(os.Stdout, keys)
	case "markdown":
		err = writeMarkdown(os.Stdout, keys)
	default:
		log.Fatal(usage)
	}
	if err != nil {
		log.Fatal(err)
	}
}
