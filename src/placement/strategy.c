/*
 * strategy.c
 *	  Finding a strategy by name, and the settings of tight_fit.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "utils/guc.h"

#include "placement/strategy.h"
#include "tables/builtin/acl.h"

#define MAX_SETTING 1e6
#define LEARN (-1)

static TightFit tight_fit = {.gap_weight = 10, .least_useful_share = 0.2, .cpus_per_gpu = LEARN};
static int megabytes_per_gpu = LEARN;

static void
define_real(const char *name, const char *description, double *value, double least, double most)
{
	DefineCustomRealVariable(name, description, NULL, value, *value, least, most, PGC_USERSET, 0, NULL, NULL, NULL);
}

void
strategies_define_settings(void)
{
	define_real("resched.tight_fit_gap_weight",
				"Cost of what equal shares could not fill on a share's card, against 1 for stranded GPU.",
				&tight_fit.gap_weight,
				0,
				MAX_SETTING);
	define_real("resched.tight_fit_min_share",
				"The least free share of a card that still counts as usable.",
				&tight_fit.least_useful_share,
				0,
				1);
	define_real("resched.tight_fit_cpu_per_gpu",
				"Cores that a GPU needs beside it to be usable, or -1 to learn that from the bookings.",
				&tight_fit.cpus_per_gpu,
				LEARN,
				MAX_SETTING);
	DefineCustomIntVariable("resched.tight_fit_ram_per_gpu",
							"Memory that a GPU needs beside it to be usable, or -1 to learn that from the bookings.",
							NULL,
							&megabytes_per_gpu,
							megabytes_per_gpu,
							LEARN,
							PG_INT32_MAX,
							PGC_USERSET,
							GUC_UNIT_MB,
							NULL,
							NULL,
							NULL);
}

static BookingMix
mix_of(const Candidates *candidates)
{
	const Candidate *end = candidates->items + candidates->count;
	BookingMix mix = {0};

	for (const Candidate *item = candidates->items; item < end; item++)
		if (candidate_is_current(candidates, item))
			mix_add_bookings(&mix, &item->kt->timeline, &devices_of(item->kt)->gpus, candidates->span);

	/* Anyone may learn how much a hidden booking holds, but not whether it named models. */
	if (mix.wanted_count > 0 && !sees_all_rows(candidates->fit.builtin->instances.loads))
		mix.wanted_count = 0;
	for (const Candidate *item = candidates->items; item < end; item++)
		mix_add_gpus(&mix, &devices_of(item->kt)->gpus);
	return mix;
}

TightFit
tight_fit_for(const Candidates *candidates)
{
	TightFit settings = tight_fit;

	settings.bytes_per_gpu = megabytes_per_gpu * 1024.0 * 1024.0;
	if (candidates->request->strategy->reads_mix)
		settings.mix = mix_of(candidates);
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
