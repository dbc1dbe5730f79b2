package sandbox

import (
	"cmp"
	"encoding/pem"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"example.com/broker/internal/runner/sandbox/egress"
)

// defaultCAVariable names the CA file for each of caFileVariables that the worker does not set.
const defaultCAVariable = "SSL_CERT_FILE"

var (
	// caFileVariables tell OpenSSL and Go, git, Node.js, curl and Python where to find trusted certificates.
	caFileVariables = []string{
		defaultCAVariable, "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE",
	}
	// caDirectoryVariables are passed unchanged, so a sandbox needs a mount for their directories.
	caDirectoryVariables = []string{"SSL_CERT_DIR", "GIT_SSL_CAPATH"}
	// proxyVariables also exist in lower case.
	proxyVariables = []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"}
)

// GetVariables returns the environment variables that describe the machine to the job: its paths, user, locale, trusted
// certificates and proxy. The caller may modify the result.
func (j *Job) GetVariables() map[string]string { return maps.Clone(j.variables) }

func (j *Job) buildVariables() (map[string]string, error) {
	binPath, tempPath := sandboxBinPath, "/tmp"
	username := jobUsername
	if !j.isSandboxed() {
		binPath, tempPath = filepath.Join(j.workspace.directory.path, binName), j.getVisiblePath(tempName)
		username = j.slot.getUsername()
	}
	variables := map[string]string{
		"PATH":    binPath + string(filepath.ListSeparator) + os.Getenv("PATH"),
		"HOME":    j.getVisiblePath(homeName),
		"TMPDIR":  tempPath,
		"USER":    username,
		"LOGNAME": username,
		"LANG":    "C.UTF-8",
	}
	if runtime.GOOS == "darwin" {
		variables["LANG"] = "en_US.UTF-8"
	}
	for _, name := range caDirectoryVariables {
		if path := os.Getenv(name); path != "" {
			variables[name] = path
		}
	}
	maps.Copy(variables, j.buildProxyVariables())
	caVariables, err := j.copyCAFiles()
	maps.Copy(variables, caVariables)
	return variables, err
}

// buildProxyVariables returns the variables that name the egress proxy of a sandbox, or else the worker's own proxy.
func (j *Job) buildProxyVariables() map[string]string {
	variables := map[string]string{}
	for _, name := range proxyVariables {
		lowerCaseName := strings.ToLower(name)
		value := cmp.Or(os.Getenv(name), os.Getenv(lowerCaseName))
		if j.isSandboxed() {
			value = "http://" + egress.ProxyAddress
			if name == "NO_PROXY" {
				value = "localhost,127.0.0.1,::1," + sandboxHostname
			}
		}
		if value != "" {
			variables[name], variables[lowerCaseName] = value, value
			variables["NODE_USE_ENV_PROXY"] = "1" // Without it, fetch in Node.js ignores the variables.
		}
	}
	return variables
}

// copyCAFiles copies the CA files that the worker's environment names to the job directory, and returns the variables
// that name the copies. The job may be unable to see or read the originals.
func (j *Job) copyCAFiles() (map[string]string, error) {
	variables := map[string]string{}
	for _, name := range caFileVariables {
		sourcePath := os.Getenv(name)
		if sourcePath == "" {
			if defaultPath, hasDefault := variables[defaultCAVariable]; hasDefault {
				variables[name] = defaultPath
			}
			continue
		}
		certificates, err := readCertificates(sourcePath)
		if name == defaultCAVariable {
			certificates = append(certificates, readSystemCertificates()...)
		}
		if err == nil {
			variables[name], err = j.WriteFile(strings.ToLower(name)+".pem", certificates)
		}
		if err != nil {
			return nil, fmt.Errorf("copy the file that %s names: %w", name, err)
		}
	}
	return variables, nil
}

// readSystemCertificates returns the CA bundle of the distribution. The worker trusts it in addition to SSL_CERT_FILE,
// but most tools read only one file.
func readSystemCertificates() []byte {
	for _, path := range []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/cert.pem", "/etc/ssl/cert.pem"} {
		if certificates, err := readCertificates(path); err == nil {
			return certificates
		}
	}
	return nil
}

func readCertificates(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	return extractCertificates(content), err
}

// extractCertificates returns the certificates in the PEM file content. The file may also contain a private key.
func extractCertificates(content []byte) []byte {
	var certificates []byte
	content = []byte(strings.TrimPrefix(string(content), "\ufeff"))
	for block, rest := pem.Decode(content); block != nil; block, rest = pem.Decode(rest) {
		if strings.HasSuffix(block.Type, "CERTIFICATE") {
			certificates = append(certificates, pem.EncodeToMemory(block)...)
		}
	}
	return certificates
}
