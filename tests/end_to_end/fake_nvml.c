/* Two GPUs behind NVML's C interface. Device 1 uses as many MiB as the file $WORLD/gpu-used says. */
#include <stdio.h>
#include <stdlib.h>

static unsigned long long used_bytes(void *device) {
    char path[4096];
    unsigned long long mebibytes = 0;
    snprintf(path, sizeof path, "%s/gpu-used", getenv("WORLD"));
    FILE *file = (long)device == 2 ? fopen(path, "r") : NULL;
    if (file) {
        if (fscanf(file, "%llu", &mebibytes) != 1) mebibytes = 0;
        fclose(file);
    }
    return mebibytes << 20;
}

int nvmlInit_v2(void) { return 0; }
int nvmlInitWithFlags(unsigned flags) { return 0; }
int nvmlShutdown(void) { return 0; }
int nvmlDeviceGetCount_v2(unsigned *count) { return *count = 2, 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **device) { return *device = (void *)(long)(index + 1), 0; }
int nvmlDeviceGetName(void *device, char *name, unsigned size) { return snprintf(name, size, "Fake GPU"), 0; }
int nvmlDeviceGetUUID(void *device, char *uuid, unsigned size) { return snprintf(uuid, size, "GPU-fake-%ld", (long)device - 1), 0; }
int nvmlSystemGetDriverVersion(char *version, unsigned size) { return snprintf(version, size, "570.1"), 0; }
int nvmlSystemGetCudaDriverVersion_v2(int *version) { return *version = 12080, 0; }

int nvmlDeviceGetMemoryInfo_v2(void *device, unsigned long long *memory) {
    /* After the version: total, reserved, free, used. */
    memory[1] = 80ULL << 30;
    memory[4] = used_bytes(device);
    return 0;
}
