/*
 * cpu_plans.c
 *	  Which cores a booking would get on one instance.
 */
#include "postgres.h"

#include "api/rows.h"
#include "api/wishes.h"
#include "ledger/amounts.h"
#include "ledger/core_errors.h"
#include "ledger/core_pick.h"
#include "ledger/env.h"

PG_FUNCTION_INFO_V1(resched_cpu_plans);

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
	CoreSupply supply = core_supply(account, &room);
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
