/*
 * instance_strategy.c
 *	  The strategies for choosing an instance, by name, and their settings.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "utils/guc.h"

#include "placement/instance_strategy.h"

#define MAX_SETTING 1e6

static TightFit tight_fit = {.gap_weight = 10, .least_useful_share = 0.2, .cpus_per_gpu = 10};
static int megabytes_per_gpu = 30000;

static void
define_real(const char *name, const char *description, double *value, double most)
{
	DefineCustomRealVariable(name, description, NULL, value, *value, 0, most, PGC_USERSET, 0, NULL, NULL, NULL);
}

void
strategies_define_settings(void)
{
	define_real("resched.tight_fit_gap_weight",
				"Cost of what equal shares could not fill on a share's card, against 1 for stranded GPU.",
				&tight_fit.gap_weight,
				MAX_SETTING);
	define_real("resched.tight_fit_min_share",
				"The least free share of a card that still counts as usable.",
				&tight_fit.least_useful_share,
				1);
	define_real("resched.tight_fit_cpu_per_gpu",
				"Cores that a GPU needs beside it to be usable.",
				&tight_fit.cpus_per_gpu,
				MAX_SETTING);
	DefineCustomIntVariable("resched.tight_fit_ram_per_gpu",
							"Memory that a GPU needs beside it to be usable.",
							NULL,
							&megabytes_per_gpu,
							megabytes_per_gpu,
							0,
							PG_INT32_MAX,
							PGC_USERSET,
							GUC_UNIT_MB,
							NULL,
							NULL,
							NULL);
}

TightFit
tight_fit_settings(void)
{
	TightFit settings = tight_fit;

	settings.bytes_per_gpu = megabytes_per_gpu * 1024.0 * 1024.0;
	return settings;
}

const InstanceStrategy *
strategy_named(const char *name)
{
	StringInfoData names;

	for (const InstanceStrategy *strategy = instance_strategies; strategy->name != NULL; strategy++)
		if (name == NULL || strcmp(strategy->name, name) == 0)
			return strategy;

	initStringInfo(&names);
	for (const InstanceStrategy *strategy = instance_strategies; strategy->name != NULL; strategy++)
		appendStringInfo(&names, "%s%s", names.len > 0 ? ", " : "", strategy->name);
	ereport(ERROR,
			errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("there is no strategy \"%s\"", name),
			errhint("The strategies are: %s.", names.data));
}
