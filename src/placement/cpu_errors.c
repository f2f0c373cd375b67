/*
 * cpu_errors.c
 *	  The wording of the CPU planner's refusals.
 */
#include "postgres.h"

#include "placement/cpu_pick.h"

void
report_cpu_status(CpuStatus status, const CpuPinRequest *request)
{
	char cpu[AMOUNT_TEXT_SIZE];
	long long base = request->share_base;

	amount_format(request->cpu, cpu);
	switch (status)
	{
		case CPU_OK:
			break;
		case CPU_BAD_SHARE_BASE:
			ereport(ERROR,
					errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("share_base must be between 1 and %d, not %lld", MAX_SHARE_BASE, base),
					errhint("Pass the number of pieces in one core; the default is %d.", DEFAULT_SHARE_BASE));
			break;
		case CPU_BAD_FRAGMENT_LIMIT:
			ereport(ERROR,
					errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("max_fragment_cores must be at least -1, not %d", request->max_fragment_cores),
					errhint("Pass the number of cores that may be shared, or -1 for no limit."));
			break;
		case CPU_BELOW_ONE_PIECE:
			ereport(ERROR,
					errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("cannot pin %s cpu, which is less than one piece of a core", cpu),
					errdetail("A piece is 1/%lld of a core.", base),
					errhint("Ask for at least one piece of cpu."));
			break;
		case CPU_PARTIAL_PIECE:
			ereport(ERROR,
					errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("cannot pin %s cpu, which is not a whole number of pieces", cpu),
					errdetail("A piece is 1/%lld of a core.", base),
					errhint("Round the cpu to a whole number of pieces."));
			break;
		case CPU_TOO_MANY_CPUS:
			ereport(ERROR,
					errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("cannot plan for more than %d cores", MAX_HOST_CPUS),
					errhint("Plan for one machine at a time."));
			break;
		case CPU_TOO_MANY_NODES:
			ereport(ERROR,
					errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("cannot apply this CPU policy to more than %d NUMA nodes", MAX_POLICY_NODES),
					errhint("Use single-numa-node, or no NUMA policy."));
			break;
		case CPU_TOO_MANY_SHARES:
			ereport(ERROR,
					errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("cannot plan for more than %d cpu of free shares", MAX_HOST_SHARES),
					errdetail("A share of 1 cpu is %lld pieces.", base),
					errhint("Check the cores' capacities, or oversell them less."));
			break;
		case CPU_TOO_MANY_PLANS:
			ereport(ERROR,
					errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("cannot list more than %d plans", MAX_PLANS),
					errhint("Ask for more than %s cpu, or for memory too, so that fewer copies fit.", cpu));
	}
}
