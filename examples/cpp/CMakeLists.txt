cmake_minimum_required(VERSION 3.18)
project(find_people CXX)
option(WITH_OPENCV "Run a portable graph in OpenCV's DNN module, without onnxruntime" OFF)

add_executable(find_people find_people.cpp)
target_compile_features(find_people PRIVATE cxx_std_17)

if(WITH_OPENCV)
  find_package(OpenCV 5 REQUIRED COMPONENTS core dnn)
  target_sources(find_people PRIVATE with_opencv.cpp)
  target_link_libraries(find_people PRIVATE opencv_core opencv_dnn)
  get_target_property(RUNTIME_LIBRARY opencv_dnn LOCATION)
else()
  # Not find_package: conda-forge's package file names a folder that lacks the headers.
  find_path(ONNXRUNTIME_HEADERS onnxruntime_cxx_api.h PATH_SUFFIXES onnxruntime onnxruntime/core/session REQUIRED)
  find_library(RUNTIME_LIBRARY onnxruntime REQUIRED)
  target_sources(find_people PRIVATE with_onnxruntime.cpp)
  target_include_directories(find_people PRIVATE ${ONNXRUNTIME_HEADERS})
  target_link_libraries(find_people PRIVATE ${RUNTIME_LIBRARY})
endif()

# conda-forge's builds need the C++ library that lies beside them, which may be newer than the compiler's.
get_filename_component(RUNTIME_FOLDER ${RUNTIME_LIBRARY} DIRECTORY)
target_link_directories(find_people PRIVATE ${RUNTIME_FOLDER})
