/*
 * test_cpu_choose.c
 *	  Choosing an instance's cores, by example and against exhaustive search.
 */
#include "check.h"
#include "algo/cpu/choose.h"
#include "algo/value/pins.h"

#define CORES 7
#define NODES 2
#define QUARTER (AMOUNT_ONE / 4)

typedef struct Case
{
	FreeCore cores[CORES];
	FreeNode nodes[NODES];
	CoreSupply supply;
	CoreRequest request;
} Case;

static CoreRequest
asking(Amount cpu)
{
	return (CoreRequest){.cpu = cpu, .share_base = DEFAULT_SHARE_BASE, .max_fragment_cores = NO_FRAGMENT_LIMIT};
}

/* Ordinals have gaps, so that none can be taken for an index. */
static void
random_case(Case *c)
{
	ResourcesBuilder keep = {.env = &test_env};
	int most_quarters = random_below(2) ? 4 : 11;

	for (int i = 0; i < CORES; i++)
	{
		int node = random_between(-1, NODES - 1);
		Amount free = QUARTER * (random_below(3) ? random_between(0, most_quarters) : 4);

		c->cores[i] = (FreeCore){3 * i + 1, node < 0 ? -1 : 5 * node + 2, free + (random_below(8) == 0)};
		if (random_below(8) == 0)
			pins_add(&keep, (Pin){PIN_CORE, 3 * i + 1}, QUARTER * random_between(1, 4));
	}
	for (int i = 0; i < NODES; i++)
		c->nodes[i] = (FreeNode){5 * i + 2, random_below(3) ? random_between(0, 30) : -1, 30};
	c->supply = (CoreSupply){c->cores,
							 random_between(0, CORES),
							 c->nodes,
							 NODES,
							 QUARTER * random_between(0, 60),
							 random_between(0, 80),
							 NULL};
	c->request = asking(QUARTER * random_between(1, 14));
	c->request.ram = random_below(2) * random_between(1, 12);
	c->request.keep = resources_finish(&keep);
}

static bool
assignment_exists(const Case *c)
{
	Amount remainder = c->request.cpu % AMOUNT_ONE;

	if (c->request.cpu > c->supply.cpu || c->request.ram > c->supply.ram)
		return false;
	for (int whole = 0; whole < 1 << c->supply.core_count; whole++)
	{
		bool enough = __builtin_popcount(whole) == c->request.cpu / AMOUNT_ONE;
		bool has_fragment = remainder == 0;

		for (int i = 0; i < c->supply.core_count; i++)
			if (whole >> i & 1)
				enough &= c->cores[i].free >= AMOUNT_ONE;
			else
				has_fragment |= c->cores[i].free >= remainder;
		if (enough && has_fragment)
			return true;
	}
	return false;
}

/* Deducts the plan from the case.  False if it does not fit, or is not what was asked. */
static bool
take(Case *c, const CorePlan *plan)
{
	Amount taken = 0;
	int used = 0;
	bool sound = true;

	for (int i = 0; i < c->supply.core_count; i++)
	{
		Amount share = pins_amount(plan->pins, (Pin){PIN_CORE, c->cores[i].ordinal});

		taken += share;
		used += share > 0;
		c->cores[i].free -= share;
		sound &= share <= AMOUNT_ONE && c->cores[i].free >= 0;
		sound &= share == 0 || plan->numa < 0 || plan->numa == c->cores[i].numa;
	}
	for (int i = 0; i < NODES; i++)
	{
		Amount memory = pins_amount(plan->pins, (Pin){PIN_NUMA_MEMORY, c->nodes[i].ordinal});
		bool charged = plan->numa == c->nodes[i].ordinal && c->nodes[i].memory >= 0;

		sound &= memory == (charged ? c->request.ram : 0) && (!charged || memory <= c->nodes[i].memory);
		c->nodes[i].memory -= memory;
	}
	c->supply.cpu -= c->request.cpu;
	c->supply.ram -= c->request.ram;
	return sound && taken == c->request.cpu && used == (taken + AMOUNT_ONE - 1) / AMOUNT_ONE && c->supply.cpu >= 0 &&
		   c->supply.ram >= 0;
}

static void
plans_fit_at_once_and_none_is_missed(void)
{
	for (int round = 0; round < 20000; round++)
	{
		Case c;
		CorePlan *plans;
		int count;
		bool right;

		random_case(&c);
		right = choose_cores(&test_env, &c.supply, &c.request, &plans, &count) == CORE_OK;
		right &= (count > 0) == assignment_exists(&c);
		for (int i = 0; right && i < count; i++)
			right = take(&c, &plans[i]);
		if (!CHECK_MSG(right, "round %d", round))
			return;
		test_env_reset();
	}
}

static void
physical_cores_of_two_sizes_add_up(void)
{
	FreeCore cores[7];
	int physical[] = {0, 0, 0, 3, 3, 5, 5};
	CoreSupply supply = {.cores = cores, .core_count = 7, .cpu = 7 * AMOUNT_ONE, .physical = physical};
	const char *expected[] = {"none", "3-4", "0-2", "3-6", "0-4", "none", "0-6"};

	for (int i = 0; i < 7; i++)
		cores[i] = (FreeCore){i, 0, AMOUNT_ONE};
	for (int threads = 1; threads <= 7; threads++)
	{
		CoreRequest request = asking(threads * AMOUNT_ONE);
		CorePlan *plans;
		int count;

		request.policy = (CorePolicy){NUMA_RESTRICTED, true};
		CHECK_INT(choose_cores(&test_env, &supply, &request, &plans, &count), CORE_OK);
		CHECK_STR(count == 0 ? "none" : pins_cpuset(&test_env, plans[0].pins), expected[threads - 1]);
	}
}

static const char *
first_cpuset(const FreeCore *cores, int core_count, CoreRequest request)
{
	CoreSupply supply = {.cores = cores, .core_count = core_count, .cpu = 100 * AMOUNT_ONE};
	CorePlan *plans;
	int count;

	request.max_plans = 1;
	CHECK_INT(choose_cores(&test_env, &supply, &request, &plans, &count), CORE_OK);
	CHECK(count <= 1);
	return count == 0 ? "none" : pins_cpuset(&test_env, plans[0].pins);
}

static void
ties_are_in_numeric_order_after_the_kept_cores(void)
{
	FreeCore cores[] = {{2, 10, AMOUNT_ONE}, {9, 9, AMOUNT_ONE}, {10, 9, AMOUNT_ONE}, {11, 10, AMOUNT_ONE}};
	ResourcesBuilder keep = {.env = &test_env};
	CoreRequest request = asking(AMOUNT_ONE);

	CHECK_STR(first_cpuset(cores, 4, request), "9");
	pins_add(&keep, (Pin){PIN_CORE, 11}, AMOUNT_ONE);
	pins_add(&keep, (Pin){PIN_CARD, 2}, AMOUNT_ONE);
	request.keep = resources_finish(&keep);
	CHECK_STR(first_cpuset(cores, 4, request), "11");
}

static void
exact_plan_uses_oversold_fragments(void)
{
	FreeCore cores[] = {{0, 0, 5 * QUARTER}, {1, 1, 5 * QUARTER}, {2, 1, 5 * QUARTER}};

	CHECK_STR(first_cpuset(cores, 3, asking(AMOUNT_ONE)), "0");
	CHECK_STR(first_cpuset(cores, 3, asking(2 * AMOUNT_ONE)), "1-2");
	CHECK_STR(first_cpuset(cores, 3, asking(9 * QUARTER)), "0-2");
	CHECK_STR(first_cpuset(cores, 3, asking(13 * QUARTER)), "none");
}

static void
exact_plan_obeys_the_fragment_limit(void)
{
	FreeCore cores[] = {{0, -1, AMOUNT_ONE}, {1, -1, QUARTER}};
	CoreRequest request = asking(2 * QUARTER);

	request.max_fragment_cores = 1;
	CHECK_STR(first_cpuset(cores, 2, request), "none");
	request.max_fragment_cores = 2;
	CHECK_STR(first_cpuset(cores, 2, request), "0");
}

static CoreStatus
status_of(Amount cpu, int64_t share_base)
{
	CoreRequest request = asking(cpu);
	CorePlan *plans;
	int count;

	request.share_base = share_base;
	return choose_cores(&test_env, &(CoreSupply){0}, &request, &plans, &count);
}

static void
request_is_whole_pieces_even_with_no_room(void)
{
	CHECK_INT(status_of(1150000, 100), CORE_OK);
	CHECK_INT(status_of(1155000, 100), CORE_PARTIAL_PIECE);
	CHECK_INT(status_of(1155000, 1000), CORE_OK);
	CHECK_INT(status_of(333334, 3), CORE_PARTIAL_PIECE);
	CHECK_INT(status_of(5000, 100), CORE_BELOW_ONE_PIECE);
	CHECK_INT(status_of(0, 100), CORE_BELOW_ONE_PIECE);
	CHECK_INT(status_of(AMOUNT_LIMIT - AMOUNT_ONE, MAX_SHARE_BASE), CORE_OK);
	CHECK_INT(status_of(AMOUNT_LIMIT - 1, INT64_MAX), CORE_BAD_SHARE_BASE);
	CHECK_INT(status_of(AMOUNT_ONE, 0), CORE_BAD_SHARE_BASE);
}

int
main(void)
{
	RUN(ties_are_in_numeric_order_after_the_kept_cores);
	RUN(exact_plan_uses_oversold_fragments);
	RUN(exact_plan_obeys_the_fragment_limit);
	RUN(request_is_whole_pieces_even_with_no_room);
	RUN(physical_cores_of_two_sizes_add_up);
	RUN(plans_fit_at_once_and_none_is_missed);
	return check_done();
}
