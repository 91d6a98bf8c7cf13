weft_require(ZLIB zlib1g-dev)

add_library(fashion_mnist_reader OBJECT idx.cpp)
target_link_libraries(fashion_mnist_reader PUBLIC weft_program weft::precompiled ZLIB::ZLIB)

add_executable(fashion_mnist main.cpp)
target_link_libraries(fashion_mnist PRIVATE fashion_mnist_reader)

add_executable(fashion_mnist_cnn cnn.cpp)
target_link_libraries(fashion_mnist_cnn PRIVATE fashion_mnist_reader)

if(WEFT_BUILD_TESTS)
  add_executable(fashion_mnist_test test.cpp)
  target_link_libraries(fashion_mnist_test PRIVATE kernel_base ZLIB::ZLIB)
  add_dependencies(fashion_mnist_test fashion_mnist)
  add_test(NAME examples/fashion_mnist COMMAND fashion_mnist_test)
  set_tests_properties(examples/fashion_mnist PROPERTIES
    ENVIRONMENT "DEMO_PROGRAM=$<TARGET_FILE:fashion_mnist>" RUN_SERIAL TRUE)
endif()
