/*
 * core_pick.c
 *	  Choosing an instance's cores for a booking.
 */
#include "postgres.h"

#include "ledger/core_errors.h"
#include "ledger/core_pick.h"
#include "ledger/env.h"

CoreSupply
core_supply(const Account *account, const Room *room)
{
	const Devices *devices = &account->devices;
	FreeCore *cores = palloc(devices->cores.count * sizeof(FreeCore));
	FreeNode *nodes = palloc(devices->nodes.count * sizeof(FreeNode));

	for (int i = 0; i < devices->cores.count; i++)
	{
		const Part *core = &devices->cores.items[i];

		cores[i] = (FreeCore){core->ordinal, core->numa, amount_max(room_free(room, core->dimension), 0)};
	}
	for (int i = 0; i < devices->nodes.count; i++)
	{
		const Part *node = &devices->nodes.items[i];

		nodes[i] = (FreeNode){node->ordinal, amount_max(room_free(room, node->dimension), 0)};
	}
	return (CoreSupply){.cores = cores,
						.core_count = devices->cores.count,
						.nodes = nodes,
						.node_count = devices->nodes.count,
						.cpu = amount_max(room_free(room, DIMENSION_CPU), 0),
						.ram = amount_max(room_free(room, DIMENSION_RAM), 0)};
}

bool
pick_cores(const Account *account, const Room *room, const CoreWish *wish, Resources *pins)
{
	CoreSupply supply = core_supply(account, room);
	CoreRequest request = {.cpu = resources_amount(wish->demand, "cpu"),
						   .ram = resources_amount(wish->demand, "ram"),
						   .keep = wish->keep,
						   .share_base = DEFAULT_SHARE_BASE,
						   .max_fragment_cores = NO_FRAGMENT_LIMIT,
						   .max_plans = 1};
	CorePlan *plans;
	int count;

	report_core_status(choose_cores(&server_env, &supply, &request, &plans, &count), &request);
	if (count > 0)
		*pins = plans[0].pins;
	return count > 0;
}
