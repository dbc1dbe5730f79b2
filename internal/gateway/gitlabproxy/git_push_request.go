package gitlabproxy

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"

	brokererrors "example.com/broker/internal/errors"
)

// The limits on the part of a push that precedes its packfile.
const (
	maxPushCommands     = 1000
	maxPushShallowIDs   = 10_000
	maxPushCapabilities = 50
)

// dataSideband is the number of the side-band channel that carries the status report.
const dataSideband = 1

const objectIDExpression = `([0-9a-f]{40}|[0-9a-f]{64})` // SHA-1 or SHA-256

var (
	// shallowLinePattern captures the object ID of a "shallow" line.
	shallowLinePattern = regexp.MustCompile(`^shallow ` + objectIDExpression + `\n?$`)
	// commandLinePattern captures the old object ID, the new object ID, the ref and the optional capabilities.
	commandLinePattern = regexp.MustCompile(
		`^` + objectIDExpression + ` ` + objectIDExpression + ` ([^\x00\n]{1,1000})(?:\x00([ -~]{0,1000}))?\n?$`)
)

var errMalformedPush = brokererrors.NewInvalidField("body", "is not a valid git-receive-pack request")

// pushRequest is the part of a git-receive-pack request that precedes the packfile.
type pushRequest struct {
	// commands is empty in the probe request that git sends before a large push.
	commands     []pushCommand
	capabilities []string
	shallowIDs   []string
}

// pushCommand updates Ref from the object OldID to the object NewID.
type pushCommand struct {
	Ref   string `json:"ref"`
	OldID string `json:"old"`
	NewID string `json:"new"`
}

// readPushRequest reads body up to and including the flush packet that ends the commands. It consumes no byte of the
// packfile.
func readPushRequest(body io.Reader) (*pushRequest, error) {
	push := &pushRequest{}
	scanner := pktline.NewScanner(body)
	for scanner.Scan() {
		isFlushPacket := len(scanner.Bytes()) == 0
		if isFlushPacket {
			return push, nil
		}
		if err := push.parseLine(string(scanner.Bytes())); err != nil {
			return nil, err
		}
	}
	return nil, errMalformedPush
}

// parseLine adds the shallow object or the command in line to p.
func (p *pushRequest) parseLine(line string) error {
	if match := shallowLinePattern.FindStringSubmatch(line); match != nil {
		if len(p.shallowIDs) == maxPushShallowIDs {
			return errMalformedPush
		}
		p.shallowIDs = append(p.shallowIDs, match[1])
		return nil
	}
	if strings.HasPrefix(line, "push-cert") {
		return brokererrors.NewForbiddenRequest("sign a push")
	}
	match := commandLinePattern.FindStringSubmatch(line)
	if match == nil {
		return errMalformedPush
	}
	if len(p.commands) == maxPushCommands {
		return brokererrors.NewForbiddenRequest(fmt.Sprintf("push more than %d refs at once", maxPushCommands))
	}
	p.commands = append(p.commands, pushCommand{OldID: match[1], NewID: match[2], Ref: match[3]})
	// Git accepts capabilities on any command, not only on the first.
	p.capabilities = slices.AppendSeq(p.capabilities, strings.FieldsSeq(match[4]))
	if len(p.capabilities) > maxPushCapabilities {
		return errMalformedPush
	}
	return nil
}

// encodeCommands serializes p, so that GitLab parses exactly the values that were validated.
//
// It ignores the errors of the encoder, which writes to memory and receives only lines below the size limit.
func (p *pushRequest) encodeCommands() []byte {
	var encoded bytes.Buffer
	encoder := pktline.NewEncoder(&encoded)
	for _, shallowID := range p.shallowIDs {
		_ = encoder.Encodef("shallow %s\n", shallowID)
	}
	for index, command := range p.commands {
		capabilitySuffix := ""
		if index == 0 {
			capabilitySuffix = "\x00 " + strings.Join(p.capabilities, " ")
		}
		_ = encoder.Encodef("%s %s %s%s", command.OldID, command.NewID, command.Ref, capabilitySuffix)
	}
	_ = encoder.Flush()
	return encoded.Bytes()
}

// encodeRejection returns a status report that rejects every command of p with message. Git prints message next to
// each ref, whereas it discards the body of an HTTP error. It ignores the encoder's errors as encodeCommands does.
func (p *pushRequest) encodeRejection(message string) []byte {
	singleLineMessage := strings.Join(strings.Fields(message), " ")
	var report bytes.Buffer
	encoder := pktline.NewEncoder(&report)
	_ = encoder.EncodeString("unpack ok\n")
	for _, command := range p.commands {
		_ = encoder.Encodef("ng %s %.2000s\n", command.Ref, singleLineMessage)
	}
	_ = encoder.Flush()
	if slices.Contains(p.capabilities, "side-band-64k") {
		return encodeSideband(report.Bytes())
	}
	return report.Bytes()
}

// encodeSideband wraps data in the packets of the channel dataSideband.
func encodeSideband(data []byte) []byte {
	var encoded bytes.Buffer
	encoder := pktline.NewEncoder(&encoded)
	for chunk := range slices.Chunk(data, pktline.MaxPayloadSize-1) {
		_ = encoder.Encode(append([]byte{dataSideband}, chunk...)) // in memory, and within the size limit
	}
	_ = encoder.Flush()
	return encoded.Bytes()
}
