package monitor

import "testing"

func TestResolvedNotificationHasFeedback(t *testing.T) {
	f := newFixture(t)
	f.storeModel("gaussian", `{}`, formatLevel(0, 300, 0))
	f.put(`{"model": "model"}`)
	_, err := f.SetFeedback(t.Context(), f.observe(formatLevel(300, 310, 20)).Incidents[0].ID, Fault)
	requireNoError(t, err)
	f.observe(formatLevel(310, 400, 0))
	notifications, err := f.ListNotifications(t.Context(), testDestination, 10)
	requireNoError(t, err)
	if len(notifications) != 2 || notifications[1].Incident.Feedback != Fault {
		t.Errorf("the notifications are %+v, want the feedback %q in the second", notifications, Fault)
	}
}
