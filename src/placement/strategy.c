/*
 * strategy.c
 *	  Finding a strategy by name, and the settings of tight_fit.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "utils/guc.h"

#include "placement/strategy.h"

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
tight_fit_for(const Candidates *candidates)
{
	TightFit settings = tight_fit;

	settings.bytes_per_gpu = megabytes_per_gpu * 1024.0 * 1024.0;
	return settings;
}

const void *
strategy_in(const void *table, Size row_size, const char *name, const char *kind)
{
	StringInfoData known;

	initStringInfo(&known);
	for (const char *const *row = table; *row != NULL; row += row_size / sizeof(*row))
	{
		if (name == NULL || strcmp(*row, name) == 0)
			return row;
		appendStringInfo(&known, "%s\"%s\"", known.len > 0 ? ", " : "", *row);
	}
	ereport(ERROR,
			errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("unknown %s strategy \"%s\"", kind, name),
			errhint("Use one of: %s.", known.data));
}
