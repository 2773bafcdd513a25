// Runs a plain or a portable graph in onnxruntime.

#include <onnxruntime_cxx_api.h>

#include <array>
#include <cstdlib>
#include <filesystem>

#include "graph.h"

// Unless this variable is set before it starts, onnxruntime stores a device id and reports to Microsoft.
static Ort::Env environment_without_telemetry() {
#ifdef _WIN32
    _putenv_s("ORT_DISABLE_TELEMETRY", "1");
#else
    setenv("ORT_DISABLE_TELEMETRY", "1", 1);
#endif
    Ort::Env environment(ORT_LOGGING_LEVEL_ERROR);
    environment.DisableTelemetryEvents();
    return environment;
}

static Ort::SessionOptions on_one_thread() {
    Ort::SessionOptions options;
    options.SetIntraOpNumThreads(1);
    return options;
}

class OnnxRuntimeGraph : public Graph {
public:
    explicit OnnxRuntimeGraph(const std::filesystem::path& path) : session(environment, path.c_str(), on_one_thread()) {
        const std::vector<int64_t> shape = session.GetInputTypeInfo(0).GetTensorTypeAndShapeInfo().GetShape();
        height = shape.at(2);
        width = shape.at(3);
    }

    std::vector<Person> run(std::vector<float>& pixels) override {
        const std::array<int64_t, 4> shape{1, 1, height, width};
        const auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
        const auto frame = Ort::Value::CreateTensor(memory, pixels.data(), pixels.size(), shape.data(), shape.size());
        const char* input_name = "frame";
        const char* output_name = "detections";
        const auto outputs = session.Run(Ort::RunOptions(), &input_name, &frame, 1, &output_name, 1);
        return as_people(outputs[0].GetTensorData<float>(), outputs[0].GetTensorTypeAndShapeInfo().GetShape()[0]);
    }

private:
    Ort::Env environment = environment_without_telemetry();
    Ort::Session session;
};

std::unique_ptr<Graph> load_graph(const std::string& path) { return std::make_unique<OnnxRuntimeGraph>(path); }
