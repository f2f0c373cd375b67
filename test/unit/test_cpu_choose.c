/*
 * test_cpu_choose.c
 *	  Choosing an instance's CPUs, by example and against exhaustive search.
 */
#include "check.h"
#include "algo/cpu/choose.h"
#include "algo/value/pins.h"

#define CPUS 7
#define NODES 2
#define QUARTER (AMOUNT_ONE / 4)

typedef struct Case
{
	FreeCpu cpus[CPUS];
	FreeNode nodes[NODES];
	CpuSupply supply;
	CpuPinRequest request;
} Case;

static CpuPinRequest
asking(Amount cpu)
{
	return (CpuPinRequest){.cpu = cpu, .share_base = DEFAULT_SHARE_BASE, .max_fragment_cores = NO_FRAGMENT_LIMIT};
}

/* Ordinals have gaps, so that none can be taken for an index. */
static void
random_case(Case *c)
{
	ResourcesBuilder keep = {.alloc = &test_allocator};
	int most_quarters = random_below(2) ? 4 : 11;

	for (int i = 0; i < CPUS; i++)
	{
		int node = random_between(-1, NODES - 1);
		Amount free = QUARTER * (random_below(3) ? random_between(0, most_quarters) : 4);

		c->cpus[i] = (FreeCpu){3 * i + 1, node < 0 ? -1 : 5 * node + 2, free + (random_below(8) == 0)};
		if (random_below(8) == 0)
			pins_add(&keep, (Pin){PIN_CPU, 3 * i + 1}, QUARTER * random_between(1, 4));
	}
	for (int i = 0; i < NODES; i++)
		c->nodes[i] = (FreeNode){5 * i + 2, random_below(3) ? random_between(0, 30) : -1, 30};
	c->supply = (CpuSupply){c->cpus,
							random_between(0, CPUS),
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
	for (int whole = 0; whole < 1 << c->supply.cpu_count; whole++)
	{
		bool enough = __builtin_popcount(whole) == c->request.cpu / AMOUNT_ONE;
		bool has_fragment = remainder == 0;

		for (int i = 0; i < c->supply.cpu_count; i++)
			if (whole >> i & 1)
				enough &= c->cpus[i].free >= AMOUNT_ONE;
			else
				has_fragment |= c->cpus[i].free >= remainder;
		if (enough && has_fragment)
			return true;
	}
	return false;
}

/* Deducts the plan from the case.  False if it does not fit, or is not what was asked. */
static bool
take(Case *c, const CpuPinPlan *plan)
{
	Amount taken = 0;
	int used = 0;
	bool sound = true;

	for (int i = 0; i < c->supply.cpu_count; i++)
	{
		Amount share = pins_amount(plan->pins, (Pin){PIN_CPU, c->cpus[i].ordinal});

		taken += share;
		used += share > 0;
		c->cpus[i].free -= share;
		sound &= share <= AMOUNT_ONE && c->cpus[i].free >= 0;
		sound &= share == 0 || plan->numa < 0 || plan->numa == c->cpus[i].numa;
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
		CpuPinPlan *plans;
		int count;
		bool right;

		random_case(&c);
		right = choose_cpus(&test_allocator, &c.supply, &c.request, &plans, &count) == CPU_OK;
		right &= (count > 0) == assignment_exists(&c);
		for (int i = 0; right && i < count; i++)
			right = take(&c, &plans[i]);
		if (!CHECK_MSG(right, "round %d", round))
			return;
		test_allocator_reset();
	}
}

static void
physical_cores_of_two_sizes_add_up(void)
{
	FreeCpu cpus[7];
	int physical[] = {0, 0, 0, 3, 3, 5, 5};
	CpuSupply supply = {.cpus = cpus, .cpu_count = 7, .cpu = 7 * AMOUNT_ONE, .physical = physical};
	const char *expected[] = {"none", "3-4", "0-2", "3-6", "0-4", "none", "0-6"};

	for (int i = 0; i < 7; i++)
		cpus[i] = (FreeCpu){i, 0, AMOUNT_ONE};
	for (int threads = 1; threads <= 7; threads++)
	{
		CpuPinRequest request = asking(threads * AMOUNT_ONE);
		CpuPinPlan *plans;
		int count;

		request.policy = (CpuPolicy){NUMA_RESTRICTED, true};
		CHECK_INT(choose_cpus(&test_allocator, &supply, &request, &plans, &count), CPU_OK);
		CHECK_STR(count == 0 ? "none" : pins_cpuset(&test_allocator, plans[0].pins), expected[threads - 1]);
	}
}

static const char *
first_cpuset(const FreeCpu *cpus, int cpu_count, CpuPinRequest request)
{
	CpuSupply supply = {.cpus = cpus, .cpu_count = cpu_count, .cpu = 100 * AMOUNT_ONE};
	CpuPinPlan *plans;
	int count;

	request.max_plans = 1;
	CHECK_INT(choose_cpus(&test_allocator, &supply, &request, &plans, &count), CPU_OK);
	CHECK(count <= 1);
	return count == 0 ? "none" : pins_cpuset(&test_allocator, plans[0].pins);
}

static void
ties_are_in_numeric_order_after_the_kept_cpus(void)
{
	FreeCpu cpus[] = {{2, 10, AMOUNT_ONE}, {9, 9, AMOUNT_ONE}, {10, 9, AMOUNT_ONE}, {11, 10, AMOUNT_ONE}};
	ResourcesBuilder keep = {.alloc = &test_allocator};
	CpuPinRequest request = asking(AMOUNT_ONE);

	CHECK_STR(first_cpuset(cpus, 4, request), "9");
	pins_add(&keep, (Pin){PIN_CPU, 11}, AMOUNT_ONE);
	pins_add(&keep, (Pin){PIN_GPU, 2}, AMOUNT_ONE);
	request.keep = resources_finish(&keep);
	CHECK_STR(first_cpuset(cpus, 4, request), "11");
}

static void
exact_plan_uses_oversold_fragments(void)
{
	FreeCpu cpus[] = {{0, 0, 5 * QUARTER}, {1, 1, 5 * QUARTER}, {2, 1, 5 * QUARTER}};

	CHECK_STR(first_cpuset(cpus, 3, asking(AMOUNT_ONE)), "0");
	CHECK_STR(first_cpuset(cpus, 3, asking(2 * AMOUNT_ONE)), "1-2");
	CHECK_STR(first_cpuset(cpus, 3, asking(9 * QUARTER)), "0-2");
	CHECK_STR(first_cpuset(cpus, 3, asking(13 * QUARTER)), "none");
}

static void
exact_plan_obeys_the_fragment_limit(void)
{
	FreeCpu cpus[] = {{0, -1, AMOUNT_ONE}, {1, -1, QUARTER}};
	CpuPinRequest request = asking(2 * QUARTER);

	request.max_fragment_cores = 1;
	CHECK_STR(first_cpuset(cpus, 2, request), "none");
	request.max_fragment_cores = 2;
	CHECK_STR(first_cpuset(cpus, 2, request), "0");
}

static CpuStatus
status_of(Amount cpu, int64_t share_base)
{
	CpuPinRequest request = asking(cpu);
	CpuPinPlan *plans;
	int count;

	request.share_base = share_base;
	return choose_cpus(&test_allocator, &(CpuSupply){0}, &request, &plans, &count);
}

static void
request_is_whole_pieces_even_with_no_room(void)
{
	CHECK_INT(status_of(1150000, 100), CPU_OK);
	CHECK_INT(status_of(1155000, 100), CPU_PARTIAL_PIECE);
	CHECK_INT(status_of(1155000, 1000), CPU_OK);
	CHECK_INT(status_of(333334, 3), CPU_PARTIAL_PIECE);
	CHECK_INT(status_of(5000, 100), CPU_BELOW_ONE_PIECE);
	CHECK_INT(status_of(0, 100), CPU_BELOW_ONE_PIECE);
	CHECK_INT(status_of(AMOUNT_LIMIT - AMOUNT_ONE, MAX_SHARE_BASE), CPU_OK);
	CHECK_INT(status_of(AMOUNT_LIMIT - 1, INT64_MAX), CPU_BAD_SHARE_BASE);
	CHECK_INT(status_of(AMOUNT_ONE, 0), CPU_BAD_SHARE_BASE);
}

int
main(void)
{
	RUN(ties_are_in_numeric_order_after_the_kept_cpus);
	RUN(exact_plan_uses_oversold_fragments);
	RUN(exact_plan_obeys_the_fragment_limit);
	RUN(request_is_whole_pieces_even_with_no_room);
	RUN(physical_cores_of_two_sizes_add_up);
	RUN(plans_fit_at_once_and_none_is_missed);
	return check_done();
}
