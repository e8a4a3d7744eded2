package store

import "testing"

func TestFormatSQLiteURI(t *testing.T) {
	for _, test := range []struct{ name, path, want string }{
		{"Unix", "/data/latentd.db", "file:///data/latentd.db?a=b"},
		{"drive letter", "C:/My Data/latentd.db", "file:///C:/My%20Data/latentd.db?a=b"},
		{"UNC", "//server/share/latentd.db", "file:////server/share/latentd.db?a=b"},
		{"reserved characters", "/a?b#c%41/latentd.db", "file:///a%3Fb%23c%2541/latentd.db?a=b"},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got := formatSQLiteURI(test.path, "a=b"); got != test.want {
				t.Errorf("formatSQLiteURI(%q) = %q, want %q", test.path, got, test.want)
			}
		})
	}
}

func TestSQLiteConnectionPragmas(t *testing.T) {
	const on, memory = 1, 2
	s := openStore(t, t.TempDir())
	for name, db := range map[string]database{"reader": s.reader, "writer": s.writer} {
		for pragma, want := range map[string]int{"fullfsync": on, "checkpoint_fullfsync": on, "temp_store": memory} {
			var got int
			requireNoError(t, db.scanRow(t.Context(), []any{&got}, "PRAGMA "+pragma))
			if got != want {
				t.Errorf("%s of the %s = %d, want %d", pragma, name, got, want)
			}
		}
	}
}
