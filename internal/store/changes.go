package store

import "context"

// recordModelChange stores a new sequence number in the row of tx.changedModel, which RefreshModels polls for.
func (tx *transaction) recordModelChange() error {
	if tx.replica == nil || tx.changedModel == "" {
		return nil
	}
	sequenceNumber, err := tx.nextSequenceNumber()
	if err == nil {
		_, err = tx.Exec(`UPDATE models SET changed_ticket = $2 WHERE name = $1`, tx.changedModel, sequenceNumber)
	}
	return err
}

// RefreshModels evicts the cached models that any replica has changed since the last call, and returns the deleted
// names. It polls sequence numbers, because a notification could be lost during an outage.
func (s *Store) RefreshModels(ctx context.Context) (deleted []string, err error) {
	if s.replica == nil {
		return nil, nil
	}
	s.replica.mutex.Lock()
	lastSeen := s.replica.lastSeenSequenceNumber
	s.replica.mutex.Unlock()

	var latest int64
	var changes map[string]int64
	err = s.replica.backgroundDB.scanRow(ctx, []any{&latest, fromJSON(&changes), fromJSON(&deleted)}, `SELECT last_ticket,
		(SELECT json_object_agg(name, changed_ticket)::text FROM models WHERE changed_ticket > $1),
		(SELECT json_agg(name)::text FROM models m WHERE changed_ticket > $1
			AND NOT EXISTS (SELECT 1 FROM model_versions v WHERE v.name = m.name))
		FROM tickets`, lastSeen)
	if err != nil {
		return nil, err
	}
	if len(changes) > 0 {
		s.invalidateModels(func(name string) int64 { return changes[name] })
	}
	s.replica.mutex.Lock()
	defer s.replica.mutex.Unlock()
	if latest < lastSeen { // the database was restored from a backup, or failed over to a lagging standby
		s.invalidateModels(func(string) int64 { return maxSequenceNumber })
		s.replica.lastSeenSequenceNumber = latest
	}
	s.replica.lastSeenSequenceNumber = max(s.replica.lastSeenSequenceNumber, latest)
	return deleted, nil
}
