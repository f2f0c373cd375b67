/*
 * device_choice.c
 *	  Which cards and cores a booking would get on one instance.
 */
#include "postgres.h"

#include "api/rows.h"
#include "api/wishes.h"
#include "ledger/amounts.h"
#include "ledger/core_errors.h"
#include "ledger/env.h"

PG_FUNCTION_INFO_V1(resched_pick_gpus);
PG_FUNCTION_INFO_V1(resched_cpu_plans);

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

static Amount
ram_argument(FunctionCallInfo fcinfo, int position)
{
	ResourcesBuilder ram = {.env = &server_env};
	Amount amount = PG_ARGISNULL(position) ? 0 : amount_from_numeric(PG_GETARG_DATUM(position));

	resources_add(&ram, "ram", (int) strlen("ram"), amount);
	resources_check_units(resources_finish(&ram));
	return amount;
}

/* (instance, during, cpu, ram, keep, share_base, max_fragment_cores) */
Datum
resched_cpu_plans(PG_FUNCTION_ARGS)
{
	Rows rows = rows_begin(fcinfo);
	Reading reading = reading_of_statement();
	Datum instance = instance_argument(fcinfo, &reading);
	Span span = window_argument(fcinfo, 1);
	CoreRequest request = {.cpu = amount_from_numeric(required_argument(fcinfo, 2, "cpu")),
						   .ram = ram_argument(fcinfo, 3),
						   .keep = resources_from_cell(optional_argument(fcinfo, 4)),
						   .share_base = PG_ARGISNULL(5) ? DEFAULT_SHARE_BASE : PG_GETARG_INT32(5),
						   .max_fragment_cores = PG_ARGISNULL(6) ? NO_FRAGMENT_LIMIT : PG_GETARG_INT32(6),
						   .max_plans = ALL_PLANS};
	Inquiry inquiry = inquiry_begin(&reading, &(Wish){.pin_cpus = true});
	Account *account = inquiry_read(&inquiry, instance, span);
	Room room = room_during(&account->timeline, span, OUTLOOK_SETTLED);
	CoreSupply supply = devices_core_supply(&account->devices, &room);
	CorePlan *plans;
	int count;

	if (room_free(&room, DIMENSION_OCCUPANCY) < OCCUPANCY_PART)
		supply.cpu = 0;
	report_core_status(choose_cores(&server_env, &supply, &request, &plans, &count), &request);
	for (int i = 0; i < count; i++)
		ROWS_ADD(&rows,
				 CELL(Int32GetDatum(i + 1)),
				 plans[i].numa < 0 ? NULL_CELL : CELL(Int32GetDatum(plans[i].numa)),
				 text_cell(pins_cpuset(&server_env, plans[i].pins)),
				 resources_cell(plans[i].pins));
	return (Datum) 0;
}
