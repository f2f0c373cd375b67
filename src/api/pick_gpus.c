/*
 * pick_gpus.c
 *	  Which cards a booking would get on one instance.
 */
#include "postgres.h"

#include "api/rows.h"
#include "api/wishes.h"
#include "ledger/env.h"

PG_FUNCTION_INFO_V1(resched_pick_gpus);

/* (instance, during, demand, models, cards) */
Datum
resched_pick_gpus(PG_FUNCTION_ARGS)
{
	Rows rows = rows_begin(fcinfo);
	Reading reading = reading_of_statement();
	Datum instance = instance_argument(fcinfo, &reading);
	Span span = window_argument(fcinfo, 1);
	Wish wish = {.demand = demand_argument(fcinfo, 2),
				 .models = models_from_cell(optional_argument(fcinfo, 3)),
				 .cards = count_argument(fcinfo, 4, "cards")};
	Inquiry inquiry = inquiry_begin(&reading, &wish);
	Account *account;
	Placement placement;
	CardPick *picks;

	report_card_status(&inquiry.ask);
	if (inquiry.ask.cards.count == 0)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the demand asks for no GPU"),
				errhint("Give it gpu, such as 'gpu=0.5', or gpu_mem."));
	account = inquiry_read(&inquiry, instance, span);
	if (!inquiry_place(&inquiry, account, span, OUTLOOK_SETTLED, &placement))
		return (Datum) 0;
	picks = cards_choose(&server_env, &account->devices.cards, &inquiry.ask.cards);
	for (int i = 0; picks != NULL && i < inquiry.ask.cards.count; i++)
		ROWS_ADD(&rows,
				 CELL(Int32GetDatum(picks[i].ordinal)),
				 amount_cell(picks[i].share),
				 picks[i].memory == MEMORY_UNKNOWN ? NULL_CELL : amount_cell(picks[i].memory));
	return (Datum) 0;
}
