/*
 * core_pick.c
 *	  Choosing an instance's cores for a booking.
 */
#include "postgres.h"

#include "nodes/pg_list.h"
#include "utils/varlena.h"

#include "ledger/core_errors.h"
#include "ledger/core_pick.h"
#include "ledger/env.h"

static const char *const numa_policy_names[] = {
	[NUMA_BEST_EFFORT] = "best-effort",
	[NUMA_RESTRICTED] = "restricted",
	[NUMA_SINGLE_NODE] = "single-numa-node",
};

/* Returns false if the name is unknown or contradicts an earlier one. */
static bool
add_policy(CorePolicy *policy, const char *name)
{
	if (strcmp(name, "full-pcpus-only") == 0)
	{
		policy->full_pcpus = true;
		return true;
	}
	for (NumaPolicy numa = NUMA_BEST_EFFORT; numa < lengthof(numa_policy_names); numa++)
		if (strcmp(name, numa_policy_names[numa]) == 0 && policy->numa == NUMA_ANY)
		{
			policy->numa = numa;
			return true;
		}
	return false;
}

CorePolicy
core_policy_parse(const char *text)
{
	CorePolicy policy = {NUMA_ANY, false};
	List *names;
	bool valid;

	if (text == NULL)
		return policy;
	valid = SplitGUCList(pstrdup(text), ',', &names) && names != NIL;
	for (int i = 0; valid && i < list_length(names); i++)
		valid = add_policy(&policy, list_nth(names, i));
	if (!valid)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid CPU policy \"%s\"", text),
				errhint("Use one of best-effort, restricted and single-numa-node, or full-pcpus-only, "
						"or both with a comma between them."));
	return policy;
}

void
core_policy_check(const char *policy)
{
	(void) core_policy_parse(policy);
}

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
