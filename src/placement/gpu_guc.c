/*
 * gpu_guc.c
 *	  The settings of the GPU pipeline.
 *
 * Their syntax is Katalyst's: resource=value pairs, separated by commas.  Text
 * with a single "=" is one pair whatever commas it has, nothing is trimmed, and
 * a resource's last pair counts.  Names are not checked here, since a user's
 * function may not exist yet, or only in another database.
 */
#include "postgres.h"

#include "utils/guc.h"

#include "placement/gpu_pick.h"

typedef struct Pair
{
	const char *start;
	const char *equals; /* NULL if it has none */
	const char *end;
} Pair;

bool gpu_affinity_required = true;

static char *gpu_filters;
static char *gpu_sort;
static char *gpu_bind;
static char *gpu_allocation;

/* Steps through a setting, from a pair of zeros. */
static bool
next_pair(const char *setting, Pair *pair)
{
	bool is_first = pair->start == NULL;

	if (*(is_first ? setting : pair->end) == '\0')
		return false;
	pair->start = is_first ? setting : pair->end + 1;
	pair->end =
		pair->start + strcspn(pair->start, is_first && strchr(setting, '=') == strrchr(setting, '=') ? "" : ",");
	pair->equals = memchr(pair->start, '=', pair->end - pair->start);
	return true;
}

static bool
check_pairs(char **setting, void **extra, GucSource source)
{
	for (Pair pair = {0}; next_pair(*setting, &pair);)
		if (pair.equals == NULL)
		{
			GUC_check_errdetail("\"%.*s\" has no \"=\".", (int) (pair.end - pair.start), pair.start);
			GUC_check_errhint("Write resource=value pairs separated by commas, such as gpu=canonical. "
							  "A resource is gpu or a model.");
			return false;
		}
	return true;
}

static void
define_pairs(const char *name, const char *description, char **variable)
{
	DefineCustomStringVariable(name,
							   description,
							   "A list of resource=value pairs, where a resource is gpu or a model.",
							   variable,
							   "",
							   PGC_USERSET,
							   0,
							   check_pairs,
							   NULL,
							   NULL);
}

void
gpu_settings_define(void)
{
	define_pairs(
		"resched.gpu_filters", "Sets the filters that GPUs pass, as in gpu=canonical/gpu-memory.", &gpu_filters);
	define_pairs("resched.gpu_sort", "Sets the order of GPUs, as in gpu=gpu-memory.", &gpu_sort);
	define_pairs("resched.gpu_bind", "Sets how sorted GPUs are taken, as in gpu=deviceAffinity.", &gpu_bind);
	define_pairs("resched.gpu_allocation", "Sets the pipeline that chooses GPUs, as in gpu=default.", &gpu_allocation);
	DefineCustomBoolVariable("resched.gpu_affinity_required",
							 "Makes the bind deviceAffinity refuse GPUs that are not closely linked.",
							 NULL,
							 &gpu_affinity_required,
							 true,
							 PGC_USERSET,
							 0,
							 NULL,
							 NULL,
							 NULL);
}

bool
gpu_settings_are_empty(void)
{
	return *gpu_filters == '\0' && *gpu_sort == '\0' && *gpu_bind == '\0' && *gpu_allocation == '\0';
}

static const char *
resource_value(const char *setting, const char *resource)
{
	size_t length = strlen(resource);
	const char *value = NULL;

	for (Pair pair = {0}; next_pair(setting, &pair);)
		if ((size_t) (pair.equals - pair.start) == length && memcmp(pair.start, resource, length) == 0)
			value = pnstrdup(pair.equals + 1, pair.end - pair.equals - 1);
	return value;
}

static const char *
model_value(const char *setting, const char *model)
{
	const char *value = model == NULL ? NULL : resource_value(setting, model);

	return value != NULL ? value : resource_value(setting, "gpu");
}

GpuSettings
gpu_settings_for(const char *model)
{
	return (GpuSettings){model_value(gpu_filters, model),
						 model_value(gpu_sort, model),
						 model_value(gpu_bind, model),
						 model_value(gpu_allocation, model)};
}
