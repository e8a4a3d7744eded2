package main

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"flag"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"latentd/internal/catalog"
	"latentd/internal/testbed"
)

// Each directory in testdata/releases holds what a release wrote, and every later one must open. Never change one:
// when a format changes or a kind is added, add another with -run TestWriteFixtures -write-fixtures NAME.
const releasesDirectory = "testdata/releases"

var newRelease = flag.String("write-fixtures", "", "the name of a new directory of fixtures")

// fixture is a stored model's scores of some rows.
type fixture struct {
	Rows       string    `json:"rows"`
	LogDensity []float64 `json:"log_density"`
	PValue     []float64 `json:"p_value"`
}

func (s *service) scoreFixture(model, rows string) fixture {
	scored := fixture{Rows: rows}
	s.requireNoError(json.Unmarshal([]byte(s.mustCall(200, "POST /v1/score?model="+model, rows, csvType).body), &scored))
	return scored
}

const observeStored = "POST /v1/monitors/stored/observations"

// populateStore fills a store with a model of each kind, named after it, three datasets, a monitor, and a queued job whose dataset
// has been deleted.
func populateStore(t *testing.T, store string) (scores map[string]fixture, documents map[string]string) {
	const counts, categories = "n\n0\n1\n1\n0\n1\n", "event\nok\nok\nalarm\nok\nreset\nok\n"
	const mixed = "time,level,valve\n2024-03-01 10:00,1.5 m,open\n2024-03-01 10:01,1.7 m,open\n2024-03-01 10:02,4.1 m,shut\n" +
		"2024-03-01 10:03,4.4 m,shut\n2024-03-01 10:04,1.2 m,open\n2024-03-01 10:05,3.9 m,shut\n"
	s, numbers := startServer(t, store), generateReadings(60)
	scores, documents = map[string]fixture{}, map[string]string{}
	for name, fit := range map[string]struct{ query, table string }{
		"bernoulli": {"bernoulli?", counts}, "poisson": {"poisson?", counts}, "categorical": {"categorical?", categories},
		"gaussian": {"gaussian?", numbers}, "gmm": {"gmm?components=2", numbers}, "bayesian-gmm": {"bayesian-gmm?components=3", numbers},
		"hmm": {"hmm?states=2", numbers}, "hmm-of-words": {"hmm?states=2", categories}, "lagged": {"gmm?components=2&lags=1&window=2", numbers},
		"regression": {"regression?target=pressure", numbers}, "relevance-vectors": {"regression?target=pressure&basis=gaussian", numbers},
		"vae": {"vae?hidden=4&epochs=3", numbers}, "diffusion": {"diffusion?hidden=4&steps=8&epochs=3", numbers},
		"language-model": {"language-model?hidden=4&context=2&epochs=3", categories}, "kde": {"kde?", numbers},
		"auto-series": {"auto?ordered=true&seasons=5", numbers}, "auto-independent": {"auto?ordered=false", numbers}, "auto-events": {"auto?", categories + strings.Repeat("ok\nalarm\nreset\n", 4)},
		"mixture": {"mixture?components=2", mixed}, "mixed": {"mixed?", mixed}, "student-t": {"student-t?", numbers},
	} {
		s.mustCall(200, "POST /v1/fit/"+fit.query+"&wait=60&name="+name, fit.table, csvType)
		if fit.table == numbers {
			fit.table = generateReadings(4)
		}
		scores[name], documents[name] = s.scoreFixture(name, fit.table), s.mustCall(200, "GET /v1/models/"+name, "").body
	}
	s.mustCall(201, "PUT /v1/datasets/small", numbers, csvType)
	s.mustCall(201, "PUT /v1/datasets/timed", mixed, csvType)
	s.mustCall(201, "PUT /v1/monitors/stored", `{"entity_columns": ["machine"], "warmup": 50, "entity_ttl": "3650d"}`)
	s.mustCall(200, observeStored, generateMachineRows([]string{"north"}, 0, 60, nil), csvType)
	s.mustCall(201, "PUT /v1/datasets/large", `{"data": `+repeatJSONList("1,2", 9000)+`}`)
	s.stop()
	s = startServer(t, store, "WORKERS=0")
	s.mustCall(201, "PUT /v1/datasets/deleted", "pressure,temperature\n"+strings.Repeat("3,81\n5,95\n3.1,80\n", 3000), csvType)
	s.mustCall(202, "POST /v1/fit/gmm?name=queued&init=gmm&dataset=deleted", "")
	s.mustCall(204, "DELETE /v1/datasets/deleted", "")
	s.stop()
	return scores, documents
}

func TestWriteFixtures(t *testing.T) {
	if *newRelease == "" {
		t.Skip("it runs with -write-fixtures")
	}
	s, directory, data := &service{t: t}, filepath.Join(releasesDirectory, *newRelease), t.TempDir()
	s.requireNoError(os.Mkdir(directory, 0o755))
	scores, documents := populateStore(t, "DATA_DIR="+data)
	for name, document := range documents {
		s.requireNoError(os.WriteFile(filepath.Join(directory, name+".json"), []byte(document), 0o644))
	}
	text, err := json.Marshal(scores)
	s.requireNoError(errors.Join(err, os.WriteFile(filepath.Join(directory, "scores"), append(text, '\n'), 0o644)))
	file, err := os.Create(filepath.Join(directory, "data.zip"))
	s.requireNoError(err)
	archive := zip.NewWriter(file)
	s.requireNoError(errors.Join(archive.AddFS(os.DirFS(data)), archive.Close(), file.Close()))

	postgres := testbed.StartPostgres(t)
	database := postgres.NewDatabase(t)
	populateStore(t, "DATABASE_URL="+database)
	s.requireNoError(exec.Command(postgres.ProgramPath("pg_dump"), "--format=custom", "--file="+filepath.Join(directory, "postgres.dump"), database).Run())
}

func TestReleasedFixturesLoad(t *testing.T) {
	directories, _ := filepath.Glob(releasesDirectory + "/*")
	kinds := map[string]bool{}
	for _, directory := range directories {
		var scores map[string]fixture
		if err := json.Unmarshal([]byte(readFile(t, directory+"/scores")), &scores); err != nil {
			t.Fatal(err)
		}
		assertContent := func(s *service) {
			s.mustCall(200, "POST /v1/fit/gaussian?dataset=large&wait=60", "").assertValue("/result/model/mean", "[1.5]")
			s.waitUntilIdle()
			s.mustCall(200, "POST /v1/score?model=queued&dataset=small", "")
			s.mustCall(200, "GET /v1/jobs/"+s.mustCall(200, "GET /v1/models/hmm/versions", "").getValue("/versions/0/job"), "").assertValue("/result/stored_as", "hmm@1")
			s.mustCall(201, "PUT /v1/monitors/pumps", `{"entity_columns": ["machine"], "warmup": 50}`)
			s.mustCall(200, observePumps, generateMachineRows([]string{"north"}, 0, 60, nil), csvType).assertValue("/accepted", "60")
			if _, hasMonitor := scores["auto-series"]; hasMonitor {
				s.mustCall(200, "GET /v1/datasets/timed", "").assertValue("/schema/columns/1/unit", "m")
				s.mustCall(200, observeStored, generateMachineRows([]string{"north"}, 60, 61, nil), csvType).assertValue("/anomaly", "[false]")
				s.mustCall(200, "GET /v1/monitors/stored/entities", "").assertValue("/entities/0/observation_count", "61")
			}
			for name, want := range scores {
				s.mustCall(201, "PUT /v1/models/imported?promote=true", readFile(t, directory+"/"+name+".json"))
				kinds[s.mustCall(200, "GET /v1/models/imported", "").getValue("/kind")] = true
				for _, model := range []string{name, "imported"} {
					got := s.scoreFixture(model, want.Rows)
					if !floats.EqualApprox(got.LogDensity, want.LogDensity, 1e-9) || !floats.EqualApprox(got.PValue, want.PValue, 1e-6) {
						s.t.Errorf("%s as %s scores %v, want %v", name, model, got, want)
					}
				}
			}
		}
		t.Run(filepath.Base(directory)+" SQLite", func(t *testing.T) {
			data := extractDataDirectory(t, directory+"/data.zip")
			assertContent(startServer(t, "DATA_DIR="+data, "JOB_RETENTION=1000000h"))
		})
		t.Run(filepath.Base(directory)+" PostgreSQL", func(t *testing.T) {
			database := restoreDatabase(t, directory+"/postgres.dump")
			assertContent(startServer(t, "DATABASE_URL="+database, "JOB_RETENTION=1000000h"))
		})
	}
	if got := slices.Sorted(maps.Keys(kinds)); !slices.Equal(got, slices.Sorted(slices.Values(catalog.Kinds()))) {
		t.Errorf("the fixtures have the kinds %v, and the catalog %v", got, catalog.Kinds())
	}
}
