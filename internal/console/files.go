package console

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"embed"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"sync"

	swagger "github.com/swaggest/swgui/v5/static"

	"latentd/examples"
	"latentd/internal/apierror"
)

// Reference is the page that shows the OpenAPI description.
//
//go:embed reference.html
var Reference []byte

// ReferencePolicy also allows the icons in Swagger UI's style sheet.
var ReferencePolicy = strings.Replace(ContentSecurityPolicy, "img-src 'self'", "img-src 'self' data:", 1)

//go:embed files
var staticFiles embed.FS

// File is a static asset.
type File struct {
	MediaType string
	Content   []byte
	// ETag is its ETag.
	ETag string
}

var files = map[string]func() (File, error){
	"console.css":          newFileLoader(staticFiles, "files/console.css"),
	"console.js":           newFileLoader(staticFiles, "files/console.js"),
	"convergence.js":       newFileLoader(staticFiles, "files/convergence.js"),
	"forms.js":             newFileLoader(staticFiles, "files/forms.js"),
	"requests.js":          newFileLoader(staticFiles, "files/requests.js"),
	"uploads.js":           newFileLoader(staticFiles, "files/uploads.js"),
	"icon.svg":             newFileLoader(staticFiles, "files/icon.svg"),
	"reference.css":        newFileLoader(staticFiles, "files/reference.css"),
	"reference.js":         newFileLoader(staticFiles, "files/reference.js"),
	"pump.csv":             newFileLoader(examples.Files, "pump.csv"),
	"pump-faulty.csv":      newFileLoader(examples.Files, "pump-faulty.csv"),
	"swagger-ui.css":       newFileLoader(swagger.FS, "swagger-ui.css.gz"),
	"swagger-ui-bundle.js": newFileLoader(swagger.FS, "swagger-ui-bundle.js.gz"),
}

var mediaTypes = map[string]string{
	".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml", ".csv": "text/csv; charset=utf-8",
}

// newFileLoader returns a function that loads a static asset on its first call.
func newFileLoader(source fs.FS, name string) func() (File, error) {
	return sync.OnceValues(func() (File, error) {
		content, err := fs.ReadFile(source, name)
		plainName, compressed := strings.CutSuffix(name, ".gz")
		if err == nil && compressed {
			content, err = decompress(content)
		}
		return File{mediaTypes[path.Ext(plainName)], content, fmt.Sprintf(`"%.12x"`, sha256.Sum256(content))}, err
	})
}

func decompress(compressed []byte) ([]byte, error) {
	content, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(content)
}

// FindFile returns the named static asset.
func FindFile(name string) (File, error) {
	if read, ok := files[name]; ok {
		return read()
	}
	return File{}, apierror.Errorf(apierror.NotFound, "the console has no file called %.80q", name)
}
