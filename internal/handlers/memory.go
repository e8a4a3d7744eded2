package handlers

import (
	"net/http"

	"latentd/internal/catalog"
	"latentd/internal/fields"
	"latentd/internal/memory"
	"latentd/internal/table"
)

// attachReservation gives r a context with an empty memory reservation. It modifies r in place to avoid a copy, which
// is safe because r is the router's copy, not net/http's.
func (s *server) attachReservation(r *http.Request) *memory.Reservation {
	ctx := s.Memory.NewContext(r.Context())
	*r = *r.WithContext(ctx)
	return &ctx.Reservation
}

func getReservation(r *http.Request) *memory.Reservation {
	return &r.Context().(*memory.Context).Reservation
}

func getReserver(r *http.Request) memory.Reserver { return r.Context().(*memory.Context) }

// resizeReservation replaces the memory reserved for reading a body by the size of set and of sent, which may be nil.
func resizeReservation(r *http.Request, bodyTable *table.Table, set *fields.Set) error {
	byteCount, err := catalog.EstimateFieldsMemory(set)
	if err != nil {
		return err
	}
	if bodyTable != nil {
		byteCount += bodyTable.Bytes()
	}
	return getReservation(r).Resize(byteCount)
}
