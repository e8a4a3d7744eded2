package memory_test

import (
	"context"
	"fmt"

	"latentd/internal/memory"
)

func ExampleReserve() {
	budget := memory.NewBudget(memory.MinLimit)
	ctx := budget.NewContext(context.Background())
	err := memory.Reserve(ctx, memory.Float64Bytes(1000))
	fmt.Println(budget.Reserved(), err)
	ctx.Reservation.Release()
	fmt.Println(budget.Reserved())
	// Output:
	// 8000 <nil>
	// 0
}
