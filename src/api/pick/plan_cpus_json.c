/*
 * plan_cpus_json.c
 *	  The CPU planner on a host that is described in JSON.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/numeric.h"

#include "api/common/args.h"
#include "api/common/srf.h"
#include "api/pick/cpu_host.h"
#include "placement/cpu_pick.h"
#include "util/json.h"
#include "util/pg_allocator.h"
#include "util/resources_datum.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_plan_cpus);

/* Multiplies as numeric, since rounding the cpu to an Amount first could gain a piece. */
static int64
pieces_of(Datum cpu, int share_base)
{
	Datum product = DirectFunctionCall2(numeric_mul, cpu, NumericGetDatum(int64_to_numeric(Max(share_base, 0))));
	Datum bounded = DirectFunctionCall2(numeric_smaller, product, NumericGetDatum(int64_to_numeric(PG_INT64_MAX)));

	return DatumGetInt64(DirectFunctionCall1(numeric_int8, DirectFunctionCall1(numeric_floor, bounded)));
}

static Datum
cpus_to_json(const CpuPlans *plans, const CpuPlan *plan, Ids cpus, int64 share_base)
{
	JsonbParseState *state = NULL;
	Numeric whole = int64_to_numeric(share_base);

	pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	for (int i = 0; i < plans->whole_count; i++)
		json_put(&state, cpus.items[plan->whole[i]], &(JsonbValue){.type = jbvNumeric, .val.numeric = whole});
	if (plans->remainder > 0)
		json_put(&state,
				 cpus.items[plan->fragment],
				 &(JsonbValue){.type = jbvNumeric, .val.numeric = int64_to_numeric(plans->remainder)});
	return JsonbPGetDatum(JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL)));
}

static void
return_plans(FunctionCallInfo fcinfo, const NamedHost *named, const CpuPlans *plans, int64 share_base)
{
	Rows rows = rows_begin(fcinfo);

	for (int i = 0; i < plans->count; i++)
	{
		const CpuPlan *plan = &plans->items[i];

		ROWS_ADD(&rows,
				 CELL(Int32GetDatum(i + 1)),
				 text_cell(plan->node == NO_NODE ? NULL : named->nodes.items[plan->node]),
				 CELL(cpus_to_json(plans, plan, named->cpus, share_base)));
	}
}

Datum
resched_plan_cpus(PG_FUNCTION_ARGS)
{
	Jsonb *host = DatumGetJsonbP(required_argument(ARG(0), "host"));
	NamedHost named = host_from_json(host, PG_ARGISNULL(3) ? NULL : PG_GETARG_JSONB_P(3));
	Datum cpu = required_argument(ARG(1), "cpu");
	CpuPinRequest asked = {
		.cpu = amount_from_numeric(cpu),
		.ram = amount_from_numeric(required_argument(ARG(2), "memory")),
		.share_base = DatumGetInt32(required_argument(ARG(4), "share_base")),
		.max_fragment_cores = DatumGetInt32(required_argument(ARG(5), "max_fragment_cores")),
	};
	CpuRequest request = {
		.pieces = pieces_of(cpu, asked.share_base),
		.memory = asked.ram,
		.has_origin = named.has_origin,
		.share_base = asked.share_base,
		.max_fragment_cores = asked.max_fragment_cores,
		.max_plans = ALL_PLANS,
	};
	CpuPlans plans;

	report_cpu_status(plan_cpus(&pg_allocator, &named.host, &request, &plans), &asked);
	return_plans(fcinfo, &named, &plans, request.share_base);
	return (Datum) 0;
}
