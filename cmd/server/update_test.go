package main

import "testing"

func TestUpdatePinsVersionAndAccumulatesRows(t *testing.T) {
	s := startServer(t)
	s.mustCall(200, "POST /v1/fit/gmm?name=pump&components=2&calibration=stationary&wait=60", generateReadings(400), csvType)
	s.mustCall(200, "POST /v1/fit/gmm?name=pump&update=pump&decay=0.5&calibration=stationary&wait=60", generateReadings(300), csvType).assertContains(`"update":"pump@1"`)
	s.mustCall(200, "GET /v1/models/pump", "").assertContains(`"training_rows":500`)
}
