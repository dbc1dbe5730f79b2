package sandbox

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestExtractCertificates_DropsPrivateKeyAndAcceptsWindowsText(t *testing.T) {
	t.Parallel()
	const certificate = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
	content := certificate + strings.ReplaceAll(certificate, "CERTIFICATE", "PRIVATE KEY") + "# comment\n" + certificate

	actual := extractCertificates([]byte("\ufeff" + strings.ReplaceAll(content, "\n", "\r\n")))

	assert.Equal(t, certificate+certificate, string(actual))
}
