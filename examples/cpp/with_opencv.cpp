// Runs a portable graph in the DNN module of OpenCV 5.

#include <opencv2/dnn.hpp>

#include "graph.h"

class OpenCvGraph : public Graph {
public:
    explicit OpenCvGraph(const std::string& path) : net(cv::dnn::readNetFromONNX(path, cv::dnn::ENGINE_NEW)) {
        if (net.empty()) throw std::runtime_error(path + ": not a graph that OpenCV runs; export with --portable");
        const cv::MatShape shape = net.argData(net.getMainGraph()->inputs().at(0)).shape;
        height = shape[2];
        width = shape[3];
    }

    std::vector<Person> run(std::vector<float>& pixels) override {
        const std::vector<int> shape{1, 1, static_cast<int>(height), static_cast<int>(width)};
        net.setInput(cv::Mat(shape, CV_32F, pixels.data()), "frame");
        const cv::Mat rows = net.forward("detections");
        return as_people(rows.ptr<float>(), rows.size[0]);
    }

private:
    cv::dnn::Net net;
};

std::unique_ptr<Graph> load_graph(const std::string& path) { return std::make_unique<OpenCvGraph>(path); }
