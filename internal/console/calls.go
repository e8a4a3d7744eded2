package console

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
)

// A call is an API request, which a button sends and a curl command reproduces.
type call struct {
	Method, Path string
	// Body is JSON, or empty.
	Body string
	// Accept and SaveAs are for a reply that is downloaded.
	Accept, SaveAs string
	// file and fileType are for a body that is uploaded.
	file, fileType string
	// isStreaming is set if curl must not buffer the response.
	isStreaming bool

	Curl string
}

// withCurl returns c with its Curl field set.
func (r PageRequest) withCurl(c call) call {
	words := []string{"curl"}
	if c.Method != http.MethodGet && (c.Method != http.MethodPost || c.Body+c.file == "") {
		words = append(words, "-X", c.Method)
	}
	if c.isStreaming {
		words = append(words, "-N")
	}
	words = append(words, r.Origin+c.Path)
	for _, option := range []struct{ flag, prefix, value string }{
		{"-H", "Content-Type: ", c.fileType}, {"-H", "Accept: ", c.Accept}, {"--data-binary", "@", c.file}, {"-d", "", c.Body}, {"-o", "", c.SaveAs},
	} {
		if option.value != "" {
			words = append(words, option.flag, option.prefix+option.value)
		}
	}
	for i, word := range words {
		words[i] = quoteShellWord(word)
	}
	if r.NeedsKey {
		words = append(words, `-H "Authorization: Bearer $LATENTD_KEY"`)
	}
	c.Curl = strings.Join(words, " ")
	return c
}

func (r PageRequest) newGetCall(path string) call {
	return r.withCurl(call{Method: http.MethodGet, Path: path})
}

func (r PageRequest) newDeleteCall(path string) call {
	return r.withCurl(call{Method: http.MethodDelete, Path: path})
}

var shellSafePattern = regexp.MustCompile(`^[A-Za-z0-9@:/._-]+$`)

// quoteShellWord quotes a word for a POSIX shell.
func quoteShellWord(word string) string {
	if shellSafePattern.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// buildURL returns path with a query of name and value pairs. It omits empty values.
func buildURL(path string, pairs ...string) string {
	separator := "?"
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			path, separator = path+separator+pairs[i]+"="+strings.ReplaceAll(url.QueryEscape(pairs[i+1]), "%40", "@"), "&"
		}
	}
	return path
}
