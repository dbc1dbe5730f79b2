package text

import "bytes"

// FindIncompleteOccurrence returns the index of the longest suffix of content that is a proper prefix of secret, or
// len(content) if there is none. A stream must withhold that suffix, because the next chunk may complete the secret.
func FindIncompleteOccurrence(content, secret []byte) int {
	index := max(len(content)-len(secret)+1, 0)
	for index < len(content) && (content[index] != secret[0] || !bytes.HasPrefix(secret, content[index:])) {
		index++
	}
	return index
}
