/*
 * cpu_pick.c
 *	  Choosing an instance's cores for a booking.
 */
#include "postgres.h"

#include "nodes/pg_list.h"
#include "utils/varlena.h"

#include "algo/value/pins.h"
#include "placement/cpu_errors.h"
#include "placement/cpu_pick.h"
#include "util/palloc_allocator.h"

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

/* Core numbers start again in each socket. */
static int
compare_physical(const Part *one, const Part *other)
{
	int order = strcmp(one->core, other->core);

	return order != 0 ? order : strcmp(one->socket ? one->socket : "", other->socket ? other->socket : "");
}

static int
compare_threads(const void *a, const void *b)
{
	const Part *one = *(const Part *const *) a;
	const Part *other = *(const Part *const *) b;
	int order = compare_physical(one, other);

	return order != 0 ? order : (one > other) - (one < other);
}

/* For each logical CPU, the index of the first of its siblings.  One with no "core" label has none. */
static int *
find_siblings(const Parts *cores)
{
	int *physical = palloc(cores->count * sizeof(int));
	const Part **threads = palloc(cores->count * sizeof(Part *));
	int count = 0;

	for (int i = 0; i < cores->count; i++)
	{
		physical[i] = i;
		if (cores->items[i].core != NULL)
			threads[count++] = &cores->items[i];
	}
	qsort(threads, count, sizeof(Part *), compare_threads);
	for (int i = 1; i < count; i++)
		if (compare_physical(threads[i - 1], threads[i]) == 0)
			physical[threads[i] - cores->items] = physical[threads[i - 1] - cores->items];
	return physical;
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

		nodes[i] = (FreeNode){
			node->ordinal, amount_max(room_free(room, node->dimension), 0), room->extremes[node->dimension].capacity};
	}
	return (CoreSupply){.cores = cores,
						.core_count = devices->cores.count,
						.nodes = nodes,
						.node_count = devices->nodes.count,
						.cpu = amount_max(room_free(room, DIMENSION_CPU), 0),
						.ram = amount_max(room_free(room, DIMENSION_RAM), 0),
						.physical = find_siblings(&devices->cores)};
}

void
prefer_nodes_of_cards(CoreRequest *request, const Account *account, Resources pins)
{
	const Cards *cards = &account->devices.cards;
	int *nodes = palloc(cards->count * sizeof(int));

	request->card_nodes = nodes;
	request->card_node_count = 0;
	for (const Card *card = cards->items; card < cards->items + cards->count; card++)
		if (card->numa >= 0 && (pins_amount(pins, (Pin){PIN_CARD, card->ordinal}) > 0 ||
								pins_amount(pins, (Pin){PIN_CARD_MEMORY, card->ordinal}) > 0))
			nodes[request->card_node_count++] = card->numa;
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
						   .max_plans = 1,
						   .policy = core_policy_parse(wish->policy)};
	CorePlan *plans;
	int count;

	prefer_nodes_of_cards(&request, account, wish->cards);
	report_core_status(choose_cores(&server_env, &supply, &request, &plans, &count), &request);
	if (count > 0)
		*pins = plans[0].pins;
	return count > 0;
}
