// Command generate writes the example files, which are simulated: go run ./examples/generate
package main

import (
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"os"
	"strings"
	"time"
)

// reading is pressure in bar, temperature in °C and vibration in mm/s.
type reading [3]float64

// modeMeans holds the mean reading of a pump that idles, and of one under load.
var modeMeans = [2]reading{{1.6, 58, 1.1}, {3.0, 80, 2.6}}

// simulatePump returns one reading per minute. Within a mode, temperature and vibration follow the pressure.
func simulatePump(random *rand.Rand, start time.Time, minuteCount int, injectFault func(minute int, r *reading)) string {
	text, mode := []byte("time,pressure,temperature,vibration\n"), 1
	for minute := range minuteCount {
		if random.Float64() < [2]float64{0.04, 0.02}[mode] {
			mode = 1 - mode
		}
		load, r := random.NormFloat64()*[2]float64{0.7, 1}[mode], modeMeans[mode]
		r[0] += 0.20 * load
		r[1] += 2.5*load + 1.5*random.NormFloat64()
		r[2] += 0.12*load + 0.14*random.NormFloat64()
		injectFault(minute, &r)
		timestamp := start.Add(time.Duration(minute) * time.Minute)
		text = fmt.Appendf(text, "%s,%.3f,%.2f,%.3f\n", timestamp.Format("2006-01-02 15:04"), r[0], r[1], r[2])
	}
	return string(text)
}

// injectFaults overheats the pump for ten minutes, and later shakes it for five.
func injectFaults(minute int, r *reading) {
	switch {
	case minute >= 40 && minute < 50:
		r[1] += 9
	case minute >= 90 && minute < 95:
		r[2]++
	}
}

// simulateAlarms returns the events of one shift per line. A hidden wear state raises the probability of warnings.
func simulateAlarms(random *rand.Rand, shiftCount int) string {
	events := [2][]string{
		strings.Fields("ok ok ok ok ok ok ok ok refill low-flow"),
		strings.Fields("ok ok hot hot hot hot vibration vibration vibration trip"),
	}
	var text strings.Builder
	for range shiftCount {
		line, wearState := make([]string, 15+random.IntN(20)), 0
		for i := range line {
			if random.Float64() < [2]float64{0.06, 0.2}[wearState] {
				wearState = 1 - wearState
			}
			line[i] = events[wearState][random.IntN(len(events[wearState]))]
		}
		text.WriteString(strings.Join(line, " ") + "\n")
	}
	return text.String()
}

// simulateChiller returns a reading every 15 minutes. The power follows the time of day, and the supply temperature rises
// slowly as the condenser fouls. On the last day a valve sticks for three hours, and later the flow sensor freezes.
func simulateChiller(random *rand.Rand, start time.Time, historyDays, laterDays int) (history, later string) {
	const header, rowsPerDay = "time,power,supply_temperature,flow\n", 96
	texts, lastDay, flow := [2][]byte{[]byte(header), []byte(header)}, (historyDays+laterDays-1)*rowsPerDay, 0.0
	for row := range (historyDays + laterDays) * rowsPerDay {
		day := float64(row) / rowsPerDay
		load := 0.6 - 0.3*math.Cos(2*math.Pi*(day-0.125))
		power, temperature := 200*load+3*random.NormFloat64(), 6+0.08*day+0.5*load+0.08*random.NormFloat64()
		if row >= lastDay+40 && row < lastDay+52 {
			temperature += 0.9
		}
		if row < lastDay+76 {
			flow = 30 + 12*load + 0.5*random.NormFloat64()
		}
		part := min(1, row/(historyDays*rowsPerDay))
		timestamp := start.Add(time.Duration(row) * 24 * time.Hour / rowsPerDay)
		texts[part] = fmt.Appendf(texts[part], "%s,%.1f,%.2f,%.2f\n", timestamp.Format("2006-01-02 15:04"), power, temperature, flow)
	}
	return string(texts[0]), string(texts[1])
}

func main() {
	monday := time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)
	chiller, laterChiller := simulateChiller(rand.New(rand.NewPCG(4, 4)), monday, 21, 3)
	for name, text := range map[string]string{
		"chiller.csv":       chiller,
		"chiller-later.csv": laterChiller,
		"pump.csv":          simulatePump(rand.New(rand.NewPCG(1, 1)), monday, 1000, func(int, *reading) {}),
		"pump-faulty.csv":   simulatePump(rand.New(rand.NewPCG(2, 2)), monday.AddDate(0, 0, 1), 120, injectFaults),
		"alarms.txt":        simulateAlarms(rand.New(rand.NewPCG(3, 3)), 120),
	} {
		if err := os.WriteFile("examples/"+name, []byte(text), 0o644); err != nil {
			log.Fatal(err)
		}
	}
}
