// Package examples holds the simulated tables that the manual and the console use.
package examples

import "embed"

// Files has pump.csv, a day's normal readings, and pump-faulty.csv, which contains equipment faults.
//
//go:embed pump.csv pump-faulty.csv
var Files embed.FS
