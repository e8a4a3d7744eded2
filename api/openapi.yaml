openapi: 3.1.0
info:
  title: latentd
  version: "1"
  summary: Fit, store and query probabilistic models.
  license: {name: Apache-2.0, identifier: Apache-2.0}
  description: |
    - A `POST` takes one JSON object. Any top-level field but the data may be a query parameter instead (lists
      comma-separated, objects as JSON), and the body may then be just the table. A field given twice is rejected.
    - No `Content-Type`, or curl's default form type, means JSON. `Content-Encoding: gzip` is accepted.
      `Content-Range` is a 400: an upload cannot be resumed.
    - An unknown field is rejected, and so is one that does not apply. Errors are RFC 9457 problems.
    - Logarithms are natural and indices start at 0. Infinite results are the strings `"Infinity"` and `"-Infinity"`.
    - Results for rows are lists in input order. With `Accept: text/csv` or `application/x-npy` they come as a table.
    - Responses may gain fields in later releases.
servers:
  - url: /
# Keys are needed only where LATENTD_API_KEYS, LATENTD_INGEST_KEYS or LATENTD_READ_KEYS is set.
security: [{}, {bearer: []}, {basic: []}]
tags:
  - {name: Fitting, description: Each fit is a job.}
  - {name: Calls, description: Stateless inference with a stored or inline model.}
  - {name: Information, description: "Entropy, divergence and perplexity."}
  - {name: Jobs, description: "Fits that are queued, running or finished."}
  - {name: Models, description: Named models and their versions.}
  - {name: Datasets, description: Tables that are uploaded once and used many times.}
  - {name: Monitors, description: "Streams that the server keeps for each entity, and their incidents."}
  - {name: Plots, description: "Plots of fits, models, and data under a model."}
  - {name: Service, description: "The console, health checks, metrics and this specification."}

# A new kind of model adds its path under /v1/fit, its Options and its document, and a line in Model and in Kind.
# A new call adds its path, its Options and its Reply.
# The tests send every request example, with the query parameters' examples of the same name.
paths:
  /v1/fit/auto:
    post:
      operationId: fitAuto
      tags: [Fitting]
      summary: Fit an anomaly detector that chooses its own transforms, seasons and models
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
        - {name: options, in: query, schema: {$ref: "#/components/schemas/AutoOptions"}}
      requestBody:
        content:
          application/json:
            schema: {allOf: [{$ref: "#/components/schemas/AutoOptions"}, {$ref: "#/components/schemas/Data"}]}
            examples:
              short:
                value: {dataset: normal, wait: 60}
          text/csv: {schema: {type: string}}
          text/tab-separated-values: {schema: {type: string}}
          application/x-ndjson: {schema: {type: string}}
          application/x-npy: {}
          application/vnd.apache.parquet: {}
          application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: {}
          text/plain: {schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Fitted"}
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/fit/gmm:
    post:
      operationId: fitGmm
      tags: [Fitting]
      summary: Fit a Gaussian mixture by EM
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
        - name: options
          in: query
          schema: {$ref: "#/components/schemas/GmmOptions"}
          examples:
            csv: {value: {components: 2, name: pump, wait: 60}}
      requestBody:
        content:
          application/json:
            schema: {allOf: [{$ref: "#/components/schemas/GmmOptions"}, {$ref: "#/components/schemas/Data"}]}
            examples:
              numbers:
                summary: One column, waiting for the result
                value: {data: [1, 2, 3, 4, 8, 9, 10], components: 2, wait: 60}
              textbook:
                summary: Eight unaccelerated EM steps from a given initialization
                value:
                  data: [1, 2, 3, 4, 8, 9, 10]
                  init: {kind: gmm, weights: [0.5, 0.5], means: [[2], [4]], covariances: [[[1]], [[1]]]}
                  max_iterations: 8
                  tolerance: 0
                  accelerate: false
                  wait: 60
              retrain:
                summary: A stored model, refitted to a dataset in the background
                value: {dataset: normal, init: pump, name: pump, promote: false}
          text/csv:
            schema: {type: string}
            examples:
              csv: {$ref: "#/components/examples/Readings"}
          text/tab-separated-values: {schema: {type: string}}
          application/x-ndjson: {schema: {type: string}}
          application/x-npy: {}
          application/vnd.apache.parquet: {}
          application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: {}
          text/plain: {schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Fitted"}
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/fit/hmm:
    post:
      operationId: fitHmm
      tags: [Fitting]
      summary: Fit a hidden Markov model by Baum–Welch
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
        - {name: options, in: query, schema: {$ref: "#/components/schemas/HmmOptions"}}
      requestBody:
        content:
          application/json:
            schema: {allOf: [{$ref: "#/components/schemas/HmmOptions"}, {$ref: "#/components/schemas/Data"}]}
            examples:
              readings:
                value: {data: [1.0, 1.13, 0.91, 5.0, 5.11, 4.87, 1.02, 0.95, 5.04], states: 2, wait: 60}
              words:
                value: {sequences: [[idle, run, run, stop], [idle, idle, run, stop]], states: 2, wait: 60}
              counts:
                value: {data: [13, 14, 8, 10, 26, 32, 27, 32], emission: poisson, states: 2, wait: 60}
              mixtures:
                value: {dataset: normal, emission: gmm, components: 2, states: 2, covariance_type: diag, wait: 60}
          text/csv: {schema: {type: string}}
          text/tab-separated-values: {schema: {type: string}}
          application/x-ndjson: {schema: {type: string}}
          application/x-npy: {}
          application/vnd.apache.parquet: {}
          application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: {}
          text/plain: {schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Fitted"}
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/fit/mixture:
    post:
      operationId: fitMixture
      tags: [Fitting]
      summary: Fit a mixture of Student-t, count, categorical or mixed components by EM
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
        - {name: options, in: query, schema: {$ref: "#/components/schemas/MixtureOptions"}}
      requestBody:
        content:
          application/json:
            schema: {allOf: [{$ref: "#/components/schemas/MixtureOptions"}, {$ref: "#/components/schemas/Data"}]}
            examples:
              robust:
                value: {dataset: normal, family: student-t, components: 2, wait: 60}
              counts:
                value: {data: [13, 14, 8, 10, 26, 32, 27, 32], family: poisson, components: 2, wait: 60}
          text/csv: {schema: {type: string}}
          text/tab-separated-values: {schema: {type: string}}
          application/x-ndjson: {schema: {type: string}}
          application/x-npy: {}
          application/vnd.apache.parquet: {}
          application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: {}
          text/plain: {schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Fitted"}
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/fit/bayesian-gmm:
    post:
      operationId: fitBayesianGmm
      tags: [Fitting]
      summary: Fit a Gaussian mixture by variational inference, which selects the number of components
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
        - {name: options, in: query, schema: {$ref: "#/components/schemas/BayesianGmmOptions"}}
      requestBody:
        content:
          application/json:
            schema: {allOf: [{$ref: "#/components/schemas/BayesianGmmOptions"}, {$ref: "#/components/schemas/Data"}]}
            examples:
              defaults:
                value: {dataset: normal, wait: 60}
              grown:
                value: {data: [1, 2, 3, 4, 18, 19, 20], components: grow, weight_prior: none, prior: {mean_precision: 0.1}, wait: 60}
          text/csv: {schema: {type: string}}
          text/tab-separated-values: {schema: {type: string}}
          application/x-ndjson: {schema: {type: string}}
          application/x-npy: {}
          application/vnd.apache.parquet: {}
          application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: {}
          text/plain: {schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Fitted"}
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/fit/mean-field:
    post:
      operationId: fitMeanField
      tags: [Fitting]
      summary: Approximate a Gaussian or a mixture by a Gaussian with independent columns
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
        - {name: options, in: query, schema: {$ref: "#/components/schemas/MeanFieldOptions"}}
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/MeanFieldOptions"}
            examples:
              correlated:
                value: {distribution: {kind: gaussian, mean: [1, -2], covariance: [[1, 0.9], [0.9, 1]]}, wait: 60}
              stored:
                value: {distribution: pump, direction: forward, wait: 60}
      responses:
        "200": {$ref: "#/components/responses/Fitted"}
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/fit/vae:
    post:
      operationId: fitVae
      tags: [Fitting]
      summary: Fit a variational autoencoder
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
        - {name: options, in: query, schema: {$ref: "#/components/schemas/VaeOptions"}}
      requestBody:
        content:
          application/json:
            schema: {allOf: [{$ref: "#/components/schemas/VaeOptions"}, {$ref: "#/components/schemas/Data"}]}
            examples:
              short:
                value: {dataset: normal, latent: 1, hidden: [8], epochs: 100, wait: 60}
          text/csv: {schema: {type: string}}
          text/tab-separated-values: {schema: {type: string}}
          application/x-ndjson: {schema: {type: string}}
          application/x-npy: {}
          application/vnd.apache.parquet: {}
          application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: {}
          text/plain: {schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Fitted"}
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/fit/diffusion:
    post:
      operationId: fitDiffusion
      tags: [Fitting]
      summary: Fit a denoising diffusion model
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
        - {name: options, in: query, schema: {$ref: "#/components/schemas/DiffusionOptions"}}
      requestBody:
        content:
          application/json:
            schema: {allOf: [{$ref: "#/components/schemas/DiffusionOptions"}, {$ref: "#/components/schemas/Data"}]}
            examples:
              short:
                value: {dataset: normal, steps: 16, hidden: [8], epochs: 100, wait: 60}
          text/csv: {schema: {type: string}}
          text/tab-separated-values: {schema: {type: string}}
          application/x-ndjson: {schema: {type: string}}
          application/x-npy: {}
          application/vnd.apache.parquet: {}
          application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: {}
          text/plain: {schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Fitted"}
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/fit/kde:
    post:
      operationId: fitKde
      tags: [Fitting]
      summary: Fit a kernel density estimate
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
        - {name: options, in: query, schema: {$ref: "#/components/schemas/KdeOptions"}}
      requestBody:
        content:
          application/json:
            schema: {allOf: [{$ref: "#/components/schemas/KdeOptions"}, {$ref: "#/components/schemas/Data"}]}
            examples:
              short:
                value: {dataset: normal, max_references: 500, wait: 60}
          text/csv: {schema: {type: string}}
          text/tab-separated-values: {schema: {type: string}}
          application/x-ndjson: {schema: {type: string}}
          application/x-npy: {}
          application/vnd.apache.parquet: {}
          application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: {}
          text/plain: {schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Fitted"}
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/fit/language-model:
    post:
      operationId: fitLanguageModel
      tags: [Fitting]
      summary: Fit a neural network that predicts the next symbol from a fixed context
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
        - {name: options, in: query, schema: {$ref: "#/components/schemas/LanguageModelOptions"}}
      requestBody:
        content:
          application/json:
            schema: {allOf: [{$ref: "#/components/schemas/LanguageModelOptions"}, {$ref: "#/components/schemas/Data"}]}
            examples:
              short:
                value: {sequences: [[open, read, close], [open, write, close]], context: 2, hidden: [8], epochs: 100, wait: 60}
          text/csv: {schema: {type: string}}
          text/tab-separated-values: {schema: {type: string}}
          application/x-ndjson: {schema: {type: string}}
          application/x-npy: {}
          application/vnd.apache.parquet: {}
          application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: {}
          text/plain: {schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Fitted"}
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/fit/regression:
    post:
      operationId: fitRegression
      tags: [Fitting]
      summary: Regress one column on the others, with predictive uncertainty
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
        - {name: options, in: query, schema: {$ref: "#/components/schemas/RegressionOptions"}}
      requestBody:
        content:
          application/json:
            schema: {allOf: [{$ref: "#/components/schemas/RegressionOptions"}, {$ref: "#/components/schemas/Data"}]}
            examples:
              column:
                summary: One sensor from the others
                value: {dataset: normal, target: temperature, wait: 60}
              polynomial:
                value: {data: [0, 1, 2, 3, 4], target: [1.1, 1.9, 5.2, 9.8, 17.1], method: least-squares, basis: polynomial, degree: 2, wait: 60}
              kernels:
                summary: A relevance vector machine
                value: {data: [0, 1, 2, 3, 4, 5, 6, 7], target: [0.1, 0.8, 0.9, 0.2, -0.7, -1.0, -0.3, 0.6], basis: gaussian, wait: 60}
          text/csv: {schema: {type: string}}
          text/tab-separated-values: {schema: {type: string}}
          application/x-ndjson: {schema: {type: string}}
          application/x-npy: {}
          application/vnd.apache.parquet: {}
          application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: {}
          text/plain: {schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Fitted"}
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/fit/gaussian:
    post:
      operationId: fitGaussian
      tags: [Fitting]
      summary: Fit one Gaussian
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
        - {name: options, in: query, schema: {$ref: "#/components/schemas/GaussianOptions"}}
      requestBody:
        content:
          application/json:
            schema: {allOf: [{$ref: "#/components/schemas/GaussianOptions"}, {$ref: "#/components/schemas/Data"}]}
            examples:
              rows:
                value: {data: [[1.5, 10], [2.5, 14], [3.25, 11], [4.75, 17]], wait: 60}
          text/csv: {schema: {type: string}}
          text/tab-separated-values: {schema: {type: string}}
          application/x-ndjson: {schema: {type: string}}
          application/x-npy: {}
          application/vnd.apache.parquet: {}
          application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: {}
          text/plain: {schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Fitted"}
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/fit/student-t:
    post:
      operationId: fitStudentT
      tags: [Fitting]
      summary: Fit a multivariate t-distribution and its degrees of freedom
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
        - {name: options, in: query, schema: {$ref: "#/components/schemas/GaussianOptions"}}
      requestBody:
        content:
          application/json:
            schema: {allOf: [{$ref: "#/components/schemas/GaussianOptions"}, {$ref: "#/components/schemas/Data"}]}
            examples:
              outlier:
                value: {data: [1.0, 1.13, 0.91, 1.02, 0.95, 40], wait: 60}
          text/csv: {schema: {type: string}}
          text/tab-separated-values: {schema: {type: string}}
          application/x-ndjson: {schema: {type: string}}
          application/x-npy: {}
          application/vnd.apache.parquet: {}
          application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: {}
          text/plain: {schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Fitted"}
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/fit/mixed:
    post:
      operationId: fitMixed
      tags: [Fitting]
      summary: Fit a Gaussian to the numeric columns and a categorical distribution to each category column
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
        - {name: options, in: query, schema: {$ref: "#/components/schemas/MixedOptions"}}
      requestBody:
        content:
          application/json:
            schema: {allOf: [{$ref: "#/components/schemas/MixedOptions"}, {$ref: "#/components/schemas/Data"}]}
            examples:
              readings:
                value: {dataset: normal, wait: 60}
          text/csv: {schema: {type: string}}
          text/tab-separated-values: {schema: {type: string}}
          application/x-ndjson: {schema: {type: string}}
          application/x-npy: {}
          application/vnd.apache.parquet: {}
          application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: {}
          text/plain: {schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Fitted"}
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/fit/poisson:
    post:
      operationId: fitPoisson
      tags: [Fitting]
      summary: Fit a Poisson rate to each column of counts
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
        - {name: options, in: query, schema: {$ref: "#/components/schemas/CountOptions"}}
      requestBody:
        content:
          application/json:
            schema: {allOf: [{$ref: "#/components/schemas/CountOptions"}, {$ref: "#/components/schemas/Data"}]}
            examples:
              counts:
                value: {data: [13, 14, 8, 10], wait: 60}
          text/csv: {schema: {type: string}}
          text/tab-separated-values: {schema: {type: string}}
          application/x-ndjson: {schema: {type: string}}
          application/x-npy: {}
          application/vnd.apache.parquet: {}
          application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: {}
          text/plain: {schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Fitted"}
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/fit/bernoulli:
    post:
      operationId: fitBernoulli
      tags: [Fitting]
      summary: Fit a Bernoulli distribution
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
        - {name: options, in: query, schema: {$ref: "#/components/schemas/CountOptions"}}
      requestBody:
        content:
          application/json:
            schema: {allOf: [{$ref: "#/components/schemas/CountOptions"}, {$ref: "#/components/schemas/Data"}]}
            examples:
              flips:
                value: {data: [1, 0, 1, 1], pseudocount: 1, wait: 60}
          text/csv: {schema: {type: string}}
          text/tab-separated-values: {schema: {type: string}}
          application/x-ndjson: {schema: {type: string}}
          application/x-npy: {}
          application/vnd.apache.parquet: {}
          application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: {}
          text/plain: {schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Fitted"}
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/fit/categorical:
    post:
      operationId: fitCategorical
      tags: [Fitting]
      summary: Fit a categorical distribution
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
        - {name: options, in: query, schema: {$ref: "#/components/schemas/CategoricalOptions"}}
      requestBody:
        content:
          application/json:
            schema: {allOf: [{$ref: "#/components/schemas/CategoricalOptions"}, {$ref: "#/components/schemas/Data"}]}
            examples:
              words:
                value: {data: [a, b, a, c], wait: 60}
          text/csv: {schema: {type: string}}
          text/tab-separated-values: {schema: {type: string}}
          application/x-ndjson: {schema: {type: string}}
          application/x-npy: {}
          application/vnd.apache.parquet: {}
          application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: {}
          text/plain: {schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Fitted"}
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/score:
    post:
      operationId: score
      tags: [Calls]
      summary: Compute each row's log density, p-value and anomaly flag
      parameters:
        - name: options
          in: query
          schema: {$ref: "#/components/schemas/ScoreOptions"}
          examples:
            csv: {value: {model: pump}}
      requestBody:
        content:
          application/json:
            schema: {allOf: [{$ref: "#/components/schemas/ScoreOptions"}, {$ref: "#/components/schemas/Data"}]}
            examples:
              record:
                summary: One reading against a stored model
                value: {model: pump, data: {pressure: 2.9, temperature: 81.5}}
              inline:
                summary: Two sequences against a model written by hand
                value:
                  model: {kind: gmm, weights: [0.5, 0.5], means: [[2], [4]], covariances: [[[1]], [[1]]]}
                  sequences: [[1, 2, 3], [8, 9]]
          text/csv:
            schema: {type: string}
            examples:
              csv: {$ref: "#/components/examples/Readings"}
          text/tab-separated-values: {schema: {type: string}}
          application/x-ndjson: {schema: {type: string}}
          application/x-npy: {}
          application/vnd.apache.parquet: {}
          application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: {}
          text/plain: {schema: {type: string}}
      responses:
        "200":
          description: The scores.
          headers: {Latentd-Notes: {$ref: "#/components/headers/Notes"}}
          content:
            application/json: {schema: {$ref: "#/components/schemas/ScoreReply"}}
            text/csv: {schema: {$ref: "#/components/schemas/CsvReply"}}
            application/x-npy: {schema: {$ref: "#/components/schemas/NpyReply"}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/evaluate:
    post:
      operationId: evaluate
      tags: [Calls]
      summary: Compare the flags, scores and incidents of stored models with labels
      parameters:
        - {name: options, in: query, schema: {$ref: "#/components/schemas/EvaluateOptions"}}
      requestBody:
        content:
          application/json:
            schema: {allOf: [{$ref: "#/components/schemas/EvaluateOptions"}, {$ref: "#/components/schemas/Data"}]}
            examples:
              records:
                value:
                  models: [pump]
                  label_column: fault
                  data: [{pressure: 2.9, temperature: 81.5, fault: 0}, {pressure: 9.5, temperature: 20, fault: 1}]
          text/csv: {schema: {type: string}}
          text/tab-separated-values: {schema: {type: string}}
          application/x-ndjson: {schema: {type: string}}
          application/x-npy: {}
          application/vnd.apache.parquet: {}
          application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: {}
          text/plain: {schema: {type: string}}
      responses:
        "200":
          description: The metrics of each model, without point adjustment.
          headers: {Latentd-Notes: {$ref: "#/components/headers/Notes"}}
          content:
            application/json: {schema: {$ref: "#/components/schemas/EvaluateReply"}}
            text/csv: {schema: {$ref: "#/components/schemas/CsvReply"}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/predict:
    post:
      operationId: predict
      tags: [Calls]
      summary: Infer the latent variables or the target of each row
      parameters:
        - {name: options, in: query, schema: {$ref: "#/components/schemas/PredictOptions"}}
      requestBody:
        content:
          application/json:
            schema: {allOf: [{$ref: "#/components/schemas/PredictOptions"}, {$ref: "#/components/schemas/Data"}]}
            examples:
              rows:
                value: {model: pump@1, data: [[2.9, 81.5], [5.1, 95.2]]}
          text/csv: {schema: {type: string}}
          text/tab-separated-values: {schema: {type: string}}
          application/x-ndjson: {schema: {type: string}}
          application/x-npy: {}
          application/vnd.apache.parquet: {}
          application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: {}
          text/plain: {schema: {type: string}}
      responses:
        "200":
          description: The predictions.
          headers: {Latentd-Notes: {$ref: "#/components/headers/Notes"}}
          content:
            application/json: {schema: {$ref: "#/components/schemas/PredictReply"}}
            text/csv: {schema: {$ref: "#/components/schemas/CsvReply"}}
            application/x-npy: {schema: {$ref: "#/components/schemas/NpyReply"}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/forward:
    post:
      operationId: forward
      tags: [Calls]
      summary: Filter the hidden state with the forward algorithm
      parameters:
        - {name: options, in: query, schema: {$ref: "#/components/schemas/StreamCallOptions"}}
      requestBody:
        content:
          application/json:
            schema: {allOf: [{$ref: "#/components/schemas/StreamCallOptions"}, {$ref: "#/components/schemas/Data"}]}
            examples:
              alarms:
                value:
                  model: &machine
                    kind: hmm
                    initial: [0.9, 0.1]
                    transition: [[0.9, 0.1], [0.3, 0.7]]
                    emissions:
                      - {kind: categorical, symbols: [ok, alarm], probabilities: [0.9, 0.1]}
                      - {kind: categorical, symbols: [ok, alarm], probabilities: [0.4, 0.6]}
                  data: [ok, alarm, alarm]
          text/csv: {schema: {type: string}}
          text/tab-separated-values: {schema: {type: string}}
          application/x-ndjson: {schema: {type: string}}
          application/x-npy: {}
          application/vnd.apache.parquet: {}
          application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: {}
          text/plain: {schema: {type: string}}
      responses:
        "200":
          description: The log densities, and the filtered state probabilities.
          headers: {Latentd-Notes: {$ref: "#/components/headers/Notes"}}
          content:
            application/json: {schema: {$ref: "#/components/schemas/ForwardReply"}}
            text/csv: {schema: {$ref: "#/components/schemas/CsvReply"}}
            application/x-npy: {schema: {$ref: "#/components/schemas/NpyReply"}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/smooth:
    post:
      operationId: smooth
      tags: [Calls]
      summary: Smooth the hidden state with the forward-backward algorithm
      parameters:
        - {name: options, in: query, schema: {$ref: "#/components/schemas/RowCallOptions"}}
      requestBody:
        content:
          application/json:
            schema: {allOf: [{$ref: "#/components/schemas/RowCallOptions"}, {$ref: "#/components/schemas/Data"}]}
            examples:
              alarms:
                value: {model: *machine, data: [ok, alarm, alarm]}
          text/csv: {schema: {type: string}}
          text/tab-separated-values: {schema: {type: string}}
          application/x-ndjson: {schema: {type: string}}
          application/x-npy: {}
          application/vnd.apache.parquet: {}
          application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: {}
          text/plain: {schema: {type: string}}
      responses:
        "200":
          description: The state probabilities given the entire sequence.
          headers: {Latentd-Notes: {$ref: "#/components/headers/Notes"}}
          content:
            application/json: {schema: {$ref: "#/components/schemas/SmoothReply"}}
            text/csv: {schema: {$ref: "#/components/schemas/CsvReply"}}
            application/x-npy: {schema: {$ref: "#/components/schemas/NpyReply"}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/viterbi:
    post:
      operationId: viterbi
      tags: [Calls]
      summary: Find the most probable state sequence
      parameters:
        - {name: options, in: query, schema: {$ref: "#/components/schemas/RowCallOptions"}}
      requestBody:
        content:
          application/json:
            schema: {allOf: [{$ref: "#/components/schemas/RowCallOptions"}, {$ref: "#/components/schemas/Data"}]}
            examples:
              fleet:
                value: {model: *machine, sequences: [[ok, alarm, alarm], [ok]]}
          text/csv: {schema: {type: string}}
          text/tab-separated-values: {schema: {type: string}}
          application/x-ndjson: {schema: {type: string}}
          application/x-npy: {}
          application/vnd.apache.parquet: {}
          application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: {}
          text/plain: {schema: {type: string}}
      responses:
        "200":
          description: The path.
          headers: {Latentd-Notes: {$ref: "#/components/headers/Notes"}}
          content:
            application/json: {schema: {$ref: "#/components/schemas/ViterbiReply"}}
            text/csv: {schema: {$ref: "#/components/schemas/CsvReply"}}
            application/x-npy: {schema: {$ref: "#/components/schemas/NpyReply"}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/forecast:
    post:
      operationId: forecast
      tags: [Calls]
      summary: Forecast future steps
      parameters:
        - {name: options, in: query, schema: {$ref: "#/components/schemas/ForecastOptions"}}
      requestBody:
        content:
          application/json:
            schema: {allOf: [{$ref: "#/components/schemas/ForecastOptions"}, {$ref: "#/components/schemas/Data"}]}
            examples:
              fleet:
                value: {model: *machine, sequences: [[ok, alarm, alarm], [ok]], horizon: 2}
              fromTheStart:
                value:
                  model: {kind: hmm, initial: [1], transition: [[1]], emissions: [{kind: poisson, rates: [3]}]}
          text/csv: {schema: {type: string}}
          text/tab-separated-values: {schema: {type: string}}
          application/x-ndjson: {schema: {type: string}}
          application/x-npy: {}
          application/vnd.apache.parquet: {}
          application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: {}
          text/plain: {schema: {type: string}}
      responses:
        "200":
          description: The forecast.
          headers: {Latentd-Notes: {$ref: "#/components/headers/Notes"}}
          content:
            application/json: {schema: {$ref: "#/components/schemas/ForecastReply"}}
            text/csv: {schema: {$ref: "#/components/schemas/CsvReply"}}
            application/x-npy: {schema: {$ref: "#/components/schemas/NpyReply"}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/impute:
    post:
      operationId: impute
      tags: [Calls]
      summary: Impute missing values with their conditional means
      description: An HMM weights its states by their smoothed probabilities. A lagged model conditions on the row and its lags.
      parameters:
        - {name: options, in: query, schema: {$ref: "#/components/schemas/RowCallOptions"}}
      requestBody:
        content:
          application/json:
            schema: {allOf: [{$ref: "#/components/schemas/RowCallOptions"}, {$ref: "#/components/schemas/Data"}]}
            examples:
              gap:
                value: {model: {kind: gaussian, mean: [1, -2], covariance: [[1, 0.9], [0.9, 1]]}, data: [[2, null]]}
          text/csv: {schema: {type: string}}
          text/tab-separated-values: {schema: {type: string}}
          application/x-ndjson: {schema: {type: string}}
          application/x-npy: {}
          application/vnd.apache.parquet: {}
          application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: {}
          text/plain: {schema: {type: string}}
      responses:
        "200":
          description: The rows with imputed values.
          headers: {Latentd-Notes: {$ref: "#/components/headers/Notes"}}
          content:
            application/json: {schema: {$ref: "#/components/schemas/ImputeReply"}}
            text/csv: {schema: {$ref: "#/components/schemas/CsvReply"}}
            application/x-npy: {schema: {$ref: "#/components/schemas/NpyReply"}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sample:
    post:
      operationId: sample
      tags: [Calls]
      summary: Sample rows from a model
      parameters:
        - {name: options, in: query, schema: {$ref: "#/components/schemas/SampleOptions"}}
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/SampleOptions"}
            examples:
              five:
                value: {model: pump, count: 5, seed: 1}
      responses:
        "200":
          description: The samples.
          headers: {Latentd-Notes: {$ref: "#/components/headers/Notes"}}
          content:
            application/json: {schema: {$ref: "#/components/schemas/SampleReply"}}
            text/csv: {schema: {$ref: "#/components/schemas/CsvReply"}}
            application/x-npy: {schema: {$ref: "#/components/schemas/NpyReply"}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/entropy:
    post:
      operationId: entropy
      tags: [Information]
      summary: Compute the entropy of a distribution
      parameters:
        - {name: options, in: query, schema: {$ref: "#/components/schemas/EntropyOptions"}}
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/EntropyOptions"}
            examples:
              counts:
                value: {p: [2, 1, 1], normalize: true, base: 2}
              stored:
                value: {p: pump, samples: 10000}
      responses:
        "200":
          description: The entropy.
          headers: {Latentd-Notes: {$ref: "#/components/headers/Notes"}}
          content:
            application/json: {schema: {$ref: "#/components/schemas/EntropyReply"}}
            text/csv: {schema: {$ref: "#/components/schemas/CsvReply"}}
            application/x-npy: {schema: {$ref: "#/components/schemas/NpyReply"}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/cross-entropy:
    post:
      operationId: crossEntropy
      tags: [Information]
      summary: Compute the cross-entropy H(p, q)
      parameters:
        - {name: options, in: query, schema: {$ref: "#/components/schemas/ComparisonOptions"}}
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/ComparisonOptions"}
            examples:
              lists:
                value: {p: [0.5, 0.25, 0.25], q: [0.25, 0.25, 0.5]}
      responses:
        "200":
          description: The cross-entropy.
          headers: {Latentd-Notes: {$ref: "#/components/headers/Notes"}}
          content:
            application/json: {schema: {$ref: "#/components/schemas/CrossEntropyReply"}}
            text/csv: {schema: {$ref: "#/components/schemas/CsvReply"}}
            application/x-npy: {schema: {$ref: "#/components/schemas/NpyReply"}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/kl:
    post:
      operationId: kl
      tags: [Information]
      summary: Compute the KL divergence of p from q
      parameters:
        - {name: options, in: query, schema: {$ref: "#/components/schemas/ComparisonOptions"}}
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/ComparisonOptions"}
            examples:
              lists:
                value: {p: [0.5, 0.5], q: [0.9, 0.1]}
              mixture:
                value:
                  p: {kind: gmm, weights: [0.5, 0.5], means: [[-3], [3]], covariances: [[[1]], [[1]]]}
                  q: {kind: gaussian, mean: [0], variance: [10]}
              stored:
                value: {p: pump, q: pump, samples: 10000}
      responses:
        "200":
          description: The divergence.
          headers: {Latentd-Notes: {$ref: "#/components/headers/Notes"}}
          content:
            application/json: {schema: {$ref: "#/components/schemas/KlReply"}}
            text/csv: {schema: {$ref: "#/components/schemas/CsvReply"}}
            application/x-npy: {schema: {$ref: "#/components/schemas/NpyReply"}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/mutual-information:
    post:
      operationId: mutualInformation
      tags: [Information]
      summary: Compute the mutual information of two variables
      parameters:
        - {name: options, in: query, schema: {$ref: "#/components/schemas/MutualInformationOptions"}}
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/MutualInformationOptions"}
            examples:
              table:
                value: {joint: [[0.4, 0.1], [0.1, 0.4]]}
              samples:
                value: {x: [low, low, high, high], y: [ok, ok, ok, alarm], base: 2}
      responses:
        "200":
          description: The mutual information, and the entropies.
          headers: {Latentd-Notes: {$ref: "#/components/headers/Notes"}}
          content:
            application/json: {schema: {$ref: "#/components/schemas/MutualInformationReply"}}
            text/csv: {schema: {$ref: "#/components/schemas/CsvReply"}}
            application/x-npy: {schema: {$ref: "#/components/schemas/NpyReply"}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/perplexity:
    post:
      operationId: perplexity
      tags: [Information]
      summary: Compute the perplexity of a text or a table
      parameters:
        - {name: options, in: query, schema: {$ref: "#/components/schemas/PerplexityOptions"}}
      requestBody:
        content:
          application/json:
            schema: {allOf: [{$ref: "#/components/schemas/PerplexityOptions"}, {$ref: "#/components/schemas/Data"}]}
            examples:
              probabilities:
                value: {probabilities: [0.5, 0.25, 0.125], characters: 11, bytes: 12}
              logits:
                value: {logits: [[2, 0, -1], [0.5, 0.5, "-Infinity"]], targets: [0, 1]}
              model:
                value:
                  model: {kind: categorical, probabilities: [0.9, 0.1], symbols: [ok, alarm]}
                  sequences: [[ok, ok], [ok, alarm]]
          text/csv: {schema: {type: string}}
          text/tab-separated-values: {schema: {type: string}}
          application/x-ndjson: {schema: {type: string}}
          application/x-npy: {}
          application/vnd.apache.parquet: {}
          application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: {}
          text/plain: {schema: {type: string}}
      responses:
        "200":
          description: The perplexity.
          headers: {Latentd-Notes: {$ref: "#/components/headers/Notes"}}
          content:
            application/json: {schema: {$ref: "#/components/schemas/PerplexityReply"}}
            text/csv: {schema: {$ref: "#/components/schemas/CsvReply"}}
            application/x-npy: {schema: {$ref: "#/components/schemas/NpyReply"}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/elbo:
    post:
      operationId: elbo
      tags: [Information]
      summary: Decompose a mixture's log-likelihood into the ELBO and the KL divergence
      parameters:
        - {name: options, in: query, schema: {$ref: "#/components/schemas/ElboOptions"}}
      requestBody:
        content:
          application/json:
            schema: {allOf: [{$ref: "#/components/schemas/ElboOptions"}, {$ref: "#/components/schemas/Data"}]}
            examples:
              guess:
                value:
                  model: {kind: gmm, weights: [0.5, 0.5], means: [[-3], [3]], covariances: [[[1]], [[1]]]}
                  data: [-2, 4]
                  responsibilities: [[0.5, 0.5], [0, 1]]
          text/csv: {schema: {type: string}}
          text/tab-separated-values: {schema: {type: string}}
          application/x-ndjson: {schema: {type: string}}
          application/x-npy: {}
          application/vnd.apache.parquet: {}
          application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: {}
          text/plain: {schema: {type: string}}
      responses:
        "200":
          description: The ELBO and the KL divergence.
          headers: {Latentd-Notes: {$ref: "#/components/headers/Notes"}}
          content:
            application/json: {schema: {$ref: "#/components/schemas/ElboReply"}}
            text/csv: {schema: {$ref: "#/components/schemas/CsvReply"}}
            application/x-npy: {schema: {$ref: "#/components/schemas/NpyReply"}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/diffuse:
    post:
      operationId: diffuse
      tags: [Calls]
      summary: Apply the forward process of diffusion, in closed form
      parameters:
        - {name: options, in: query, schema: {$ref: "#/components/schemas/DiffuseOptions"}}
      requestBody:
        content:
          application/json:
            schema: {allOf: [{$ref: "#/components/schemas/DiffuseOptions"}, {$ref: "#/components/schemas/Data"}]}
            examples:
              constant:
                value: {data: [[1, -2]], beta: 0.02, step: 200}
          text/csv: {schema: {type: string}}
          text/tab-separated-values: {schema: {type: string}}
          application/x-ndjson: {schema: {type: string}}
          application/x-npy: {}
          application/vnd.apache.parquet: {}
          application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: {}
          text/plain: {schema: {type: string}}
      responses:
        "200":
          description: Each row's distribution after those steps, and a sample from it.
          headers: {Latentd-Notes: {$ref: "#/components/headers/Notes"}}
          content:
            application/json: {schema: {$ref: "#/components/schemas/DiffuseReply"}}
            text/csv: {schema: {$ref: "#/components/schemas/CsvReply"}}
            application/x-npy: {schema: {$ref: "#/components/schemas/NpyReply"}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/jobs:
    get:
      operationId: listJobs
      tags: [Jobs]
      summary: List jobs, newest first, without their results
      parameters:
        - {name: status, in: query, schema: {$ref: "#/components/schemas/Status"}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [jobs, next_cursor]
                properties:
                  jobs: {type: array, items: {$ref: "#/components/schemas/Job"}}
                  next_cursor: {type: [string, "null"], description: Null on the last page.}
        default: {$ref: "#/components/responses/Problem"}

  /v1/jobs/{id}:
    parameters:
      - $ref: "#/components/parameters/JobId"
    get:
      operationId: getJob
      tags: [Jobs]
      summary: Get a job
      parameters:
        - {name: wait, in: query, schema: {$ref: "#/components/schemas/Wait"}}
      responses:
        "200": {$ref: "#/components/responses/Job"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/jobs/{id}/events:
    parameters:
      - $ref: "#/components/parameters/JobId"
    get:
      operationId: watchJob
      tags: [Jobs]
      summary: Stream a job's progress as server-sent events
      description: |
        Each `iteration` event holds a `Progress`; the last event, `done`, holds the `Job`. A client more than 4,096
        iterations behind misses some. For a job that has already succeeded, the iterations are those of its trace.
        If the server shuts down, or has no free memory for the result, the stream ends without `done`: reconnect.
      responses:
        "200":
          description: The events.
          content:
            text/event-stream:
              schema: {type: string}
              example: |
                event: iteration
                data: {"iteration":0,"value":-49.819}
        default: {$ref: "#/components/responses/Problem"}

  /v1/jobs/{id}/cancel:
    parameters:
      - $ref: "#/components/parameters/JobId"
    post:
      operationId: cancelJob
      tags: [Jobs]
      summary: Cancel a job
      description: A job that has already succeeded or failed gives 409. Canceling twice is not an error.
      responses:
        "200": {$ref: "#/components/responses/Job"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/models:
    get:
      operationId: listModels
      tags: [Models]
      summary: List the stored models
      parameters:
        - $ref: "#/components/parameters/ListLimit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: The models, by name.
          content:
            application/json:
              schema:
                type: object
                required: [models, next_cursor]
                properties:
                  models: {type: array, items: {$ref: "#/components/schemas/ModelSummary"}}
                  next_cursor: {type: [string, "null"], description: Null on the last page.}
        default: {$ref: "#/components/responses/Problem"}

  /v1/models/{name}:
    get:
      operationId: getModel
      tags: [Models]
      summary: Get a model's document
      parameters:
        - $ref: "#/components/parameters/ModelReference"
        - $ref: "#/components/parameters/IfMatch"
        - $ref: "#/components/parameters/IfNoneMatch"
      responses:
        "200":
          description: The document, which scores identically wherever it is stored or sent.
          headers:
            Content-Location: {description: The path of this version., required: true, schema: {type: string}}
            ETag: {$ref: "#/components/headers/ETag"}
          content:
            application/json: {schema: {$ref: "#/components/schemas/Model"}}
        "304": {$ref: "#/components/responses/NotModified"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: putModel
      tags: [Models]
      summary: Store a document as the next version
      parameters:
        - $ref: "#/components/parameters/Name"
        - $ref: "#/components/parameters/IfMatch"
        - $ref: "#/components/parameters/IfNoneMatch"
        - $ref: "#/components/parameters/PutIdempotencyKey"
        - name: promote
          in: query
          description: This may also be a top-level field of the body.
          schema: {$ref: "#/components/schemas/FitOptions/properties/promote"}
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Model"}
            examples:
              gmm:
                value:
                  kind: gmm
                  columns: [pressure, temperature]
                  covariance_type: diag
                  weights: [0.6, 0.4]
                  means: [[3, 81], [5, 95]]
                  covariances: [[0.04, 1], [0.09, 2]]
      responses:
        "201":
          description: Stored. A model too large for the server to load is a 413, and is not stored.
          headers:
            ETag: {$ref: "#/components/headers/ETag"}
            Location: {$ref: "#/components/headers/Location"}
          content:
            application/json: {schema: {allOf: [{$ref: "#/components/schemas/Placement"}], required: [stored_as, promoted]}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteModel
      tags: [Models]
      summary: Delete a model, or one version
      description: |
        A name alone removes every version, and cancels the jobs that would add one. `name@n` removes one version,
        or gives 409 if it is the current one. A version number is never used twice. The results of the jobs that
        fitted the removed versions lose their `model`.
      parameters:
        - $ref: "#/components/parameters/ModelReference"
        - $ref: "#/components/parameters/IfMatch"
        - $ref: "#/components/parameters/IfNoneMatch"
      responses:
        "204": {description: Deleted.}
        default: {$ref: "#/components/responses/Problem"}

  /v1/models/{name}/versions:
    parameters:
      - $ref: "#/components/parameters/Name"
    get:
      operationId: listVersions
      tags: [Models]
      summary: List a model's versions, oldest first
      parameters:
        - $ref: "#/components/parameters/ListLimit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: The history.
          content:
            application/json:
              schema:
                type: object
                required: [name, versions, next_cursor]
                properties:
                  name: {$ref: "#/components/schemas/Name"}
                  versions: {type: array, items: {$ref: "#/components/schemas/Version"}}
                  next_cursor: {type: [string, "null"], description: Null on the last page.}
        default: {$ref: "#/components/responses/Problem"}

  /v1/models/{name}/current:
    parameters:
      - $ref: "#/components/parameters/Name"
    put:
      operationId: promoteVersion
      tags: [Models]
      summary: Promote a version, or roll back
      description: No fit that was submitted before this call will replace the version as current. Preconditions refer to the version that is current before the call.
      parameters:
        - $ref: "#/components/parameters/IfMatch"
        - $ref: "#/components/parameters/IfNoneMatch"
        - $ref: "#/components/parameters/PutIdempotencyKey"
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [version]
              properties:
                version: {type: integer, minimum: 1}
            examples:
              rollBack: {value: {version: 1}}
      responses:
        "200":
          description: The version is current.
          headers:
            ETag: {$ref: "#/components/headers/ETag"}
          content:
            application/json:
              schema:
                type: object
                required: [name, current]
                properties:
                  name: {$ref: "#/components/schemas/Name"}
                  current: {type: integer}
        default: {$ref: "#/components/responses/Problem"}

  /v1/datasets:
    get:
      operationId: listDatasets
      tags: [Datasets]
      summary: List the datasets
      parameters:
        - $ref: "#/components/parameters/ListLimit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: The datasets, by name.
          content:
            application/json:
              schema:
                type: object
                required: [datasets, next_cursor]
                properties:
                  datasets: {type: array, items: {$ref: "#/components/schemas/Dataset"}}
                  next_cursor: {type: [string, "null"], description: Null on the last page.}
        default: {$ref: "#/components/responses/Problem"}

  /v1/datasets/{name}:
    parameters:
      - {name: name, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}, example: normal}
    get:
      operationId: getDataset
      tags: [Datasets]
      summary: Describe a dataset
      parameters:
        - $ref: "#/components/parameters/IfMatch"
        - $ref: "#/components/parameters/IfNoneMatch"
      responses:
        "200": {$ref: "#/components/responses/Dataset"}
        "304": {$ref: "#/components/responses/NotModified"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: putDataset
      tags: [Datasets]
      summary: Store a table
      description: Every column is kept, and each fit or call chooses among them. Replacing a dataset gives 200.
      parameters:
        - $ref: "#/components/parameters/IfMatch"
        - $ref: "#/components/parameters/IfNoneMatch"
        - $ref: "#/components/parameters/PutIdempotencyKey"
        - {name: columns, in: query, explode: false, description: A name for each of a table's unnamed columns., schema: {type: array, items: {type: string}}}
        - {name: types, in: query, description: "Column types to store with the table, such as `valve:category`.", schema: {type: string}}
        - {name: sequence_column, in: query, description: Stored as the default of later requests., schema: {$ref: "#/components/schemas/DataOptions/properties/sequence_column"}}
        - {name: time_column, in: query, description: Stored as the default of later requests., schema: {$ref: "#/components/schemas/DataOptions/properties/time_column"}}
        - {name: time_format, in: query, description: Stored as the default of later requests., schema: {$ref: "#/components/schemas/DataOptions/properties/time_format"}}
        - {name: timezone, in: query, description: Stored as the default of later requests., schema: {$ref: "#/components/schemas/DataOptions/properties/timezone"}}
        - {name: name_column, in: query, description: Stored as the default of later requests., schema: {$ref: "#/components/schemas/DataOptions/properties/name_column"}}
        - {name: value_column, in: query, description: Stored as the default of later requests., schema: {$ref: "#/components/schemas/DataOptions/properties/value_column"}}
        - {name: options, in: query, schema: {$ref: "#/components/schemas/CsvOptions"}}
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Data"}
            examples:
              records:
                value: {data: [{pressure: 2.9, temperature: 81.5}, {pressure: 3.1, temperature: 80.2}]}
          text/csv:
            schema: {type: string}
            examples:
              csv: {$ref: "#/components/examples/Readings"}
          text/tab-separated-values: {schema: {type: string}}
          application/x-ndjson: {schema: {type: string}}
          application/x-npy: {}
          application/vnd.apache.parquet: {}
          application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: {}
          text/plain: {schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Dataset"}
        "201": {$ref: "#/components/responses/Dataset"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteDataset
      tags: [Datasets]
      summary: Delete a dataset
      description: Jobs that were submitted with it keep their own copy.
      parameters:
        - $ref: "#/components/parameters/IfMatch"
        - $ref: "#/components/parameters/IfNoneMatch"
      responses:
        "204": {description: Deleted.}
        default: {$ref: "#/components/responses/Problem"}

  /v1/monitors:
    get:
      operationId: listMonitors
      tags: [Monitors]
      summary: List the monitors
      parameters:
        - $ref: "#/components/parameters/ListLimit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: The monitors, by name.
          content:
            application/json:
              schema:
                type: object
                required: [monitors, next_cursor]
                properties:
                  monitors: {type: array, items: {$ref: "#/components/schemas/Monitor"}}
                  next_cursor: {type: [string, "null"], description: Null on the last page.}
        default: {$ref: "#/components/responses/Problem"}

  /v1/monitors/{name}:
    parameters:
      - $ref: "#/components/parameters/MonitorName"
    get:
      operationId: getMonitor
      tags: [Monitors]
      summary: Describe a monitor
      responses:
        "200": {$ref: "#/components/responses/Monitor"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: putMonitor
      tags: [Monitors]
      summary: Create a monitor, or replace its definition
      description: >-
        A replacement keeps the entities. If there are any, it is a 409 to change `entity_columns` or `columns`, or to add or remove
        `model` or `source`.
      parameters:
        - $ref: "#/components/parameters/IfMatch"
        - $ref: "#/components/parameters/IfNoneMatch"
        - $ref: "#/components/parameters/PutIdempotencyKey"
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/MonitorDefinition"}
            examples:
              shared:
                value: {model: pump, entity_columns: [machine], labels: {team: plant}}
      responses:
        "200": {$ref: "#/components/responses/Monitor"}
        "201": {$ref: "#/components/responses/Monitor"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteMonitor
      tags: [Monitors]
      summary: Delete a monitor with its entities
      description: Its open incidents are resolved, and its incidents remain until they expire.
      parameters:
        - $ref: "#/components/parameters/IfMatch"
        - $ref: "#/components/parameters/IfNoneMatch"
      responses:
        "204": {description: Deleted.}
        default: {$ref: "#/components/responses/Problem"}

  /v1/monitors/{name}/observations:
    parameters:
      - $ref: "#/components/parameters/MonitorName"
    post:
      operationId: postObservations
      tags: [Monitors]
      summary: Store and score observations of any entities
      description: >-
        The accepted rows are durable when the response is sent. A request that failed may have been applied to some entities: send it
        again, and their rows count as duplicates. Rows without a time get the server's, and need an `Idempotency-Key` for that.
      parameters:
        - {name: Idempotency-Key, in: header, description: "An entity's rows are duplicates if one of its last 16 accepted requests with a key had the same key and content.", schema: {type: string}}
        - {name: options, in: query, schema: {$ref: "#/components/schemas/ObservationOptions"}}
      requestBody:
        content:
          application/json:
            schema: {allOf: [{$ref: "#/components/schemas/ObservationOptions"}, {$ref: "#/components/schemas/Data"}]}
            examples:
              record:
                value: {data: {machine: north, pressure: 2.9, temperature: 81.5}}
          text/csv: {schema: {type: string}}
          text/tab-separated-values: {schema: {type: string}}
          application/x-ndjson: {schema: {type: string}}
          application/x-npy: {}
          application/vnd.apache.parquet: {}
          application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: {}
          text/plain: {schema: {type: string}}
      responses:
        "200":
          description: The counts and the scores. A CSV or npy response has the counts in headers.
          headers:
            Latentd-Notes: {$ref: "#/components/headers/Notes"}
            Latentd-Accepted: {schema: {type: integer}}
            Latentd-Duplicates: {schema: {type: integer}}
            Latentd-Late: {schema: {type: integer}}
          content:
            application/json: {schema: {$ref: "#/components/schemas/ObservationsReply"}}
            text/csv: {schema: {$ref: "#/components/schemas/CsvReply"}}
            application/x-npy: {schema: {$ref: "#/components/schemas/NpyReply"}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/monitors/{name}/entities:
    parameters:
      - $ref: "#/components/parameters/MonitorName"
    get:
      operationId: listEntities
      tags: [Monitors]
      summary: List a monitor's entities
      parameters:
        - {name: status, in: query, schema: {$ref: "#/components/schemas/EntityStatus"}}
        - $ref: "#/components/parameters/PageLimit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: The entities, in the order of their first observations.
          content:
            application/json:
              schema:
                type: object
                required: [entities, next_cursor]
                properties:
                  entities: {type: array, items: {$ref: "#/components/schemas/Entity"}}
                  next_cursor: {type: [string, "null"], description: Null on the last page.}
        default: {$ref: "#/components/responses/Problem"}

  /v1/monitors/{name}/rebaseline:
    parameters:
      - $ref: "#/components/parameters/MonitorName"
    post:
      operationId: rebaselineEntity
      tags: [Monitors]
      summary: Accept an entity's present level as normal
      description: Its open incidents, except that of staleness, are resolved and get the feedback `normal`.
      requestBody:
        content:
          application/json:
            schema: {type: object, properties: {entity: {description: All of its labels., $ref: "#/components/schemas/Labels"}}}
            examples:
              entity:
                value: {entity: {machine: north}}
      responses:
        "200":
          description: The entity. Only an `auto` model of a time series has a level to move, and `notes` says so for any other.
          content:
            application/json:
              schema: {allOf: [{$ref: "#/components/schemas/Entity"}], properties: {notes: {$ref: "#/components/schemas/Notes"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/monitors/{name}/silences:
    parameters:
      - $ref: "#/components/parameters/MonitorName"
    get:
      operationId: listSilences
      tags: [Monitors]
      summary: List a monitor's silences
      responses:
        "200":
          description: The silences, oldest first.
          content:
            application/json:
              schema:
                type: object
                required: [silences]
                properties:
                  silences: {type: array, items: {$ref: "#/components/schemas/Silence"}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: postSilence
      tags: [Monitors]
      summary: Mute incidents for a period, and exclude it from training
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/SilenceOptions"}
            examples:
              maintenance:
                value: {entity: {machine: north}, duration: 2h, comment: seal replacement}
      responses:
        "201":
          description: The silence.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Silence"}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/monitors/{name}/silences/{id}:
    parameters:
      - $ref: "#/components/parameters/MonitorName"
      - {name: id, in: path, required: true, schema: {type: string}}
    delete:
      operationId: deleteSilence
      tags: [Monitors]
      summary: Delete a silence
      responses:
        "204": {description: Deleted.}
        default: {$ref: "#/components/responses/Problem"}

  /v1/incidents:
    get:
      operationId: listIncidents
      tags: [Monitors]
      summary: List incidents
      parameters:
        - {name: monitor, in: query, schema: {$ref: "#/components/schemas/Name"}}
        - {name: status, in: query, schema: {$ref: "#/components/schemas/ScoredIncident/properties/status"}}
        - {name: since, in: query, description: Omits the resolved incidents that ended before this time., schema: {$ref: "#/components/schemas/Time"}}
        - $ref: "#/components/parameters/PageLimit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: The incidents, newest first.
          content:
            application/json:
              schema:
                type: object
                required: [incidents, next_cursor]
                properties:
                  incidents: {type: array, items: {$ref: "#/components/schemas/Incident"}}
                  next_cursor: {type: [string, "null"], description: Null on the last page.}
        default: {$ref: "#/components/responses/Problem"}

  /v1/incidents/{id}:
    parameters:
      - $ref: "#/components/parameters/IncidentId"
    get:
      operationId: getIncident
      tags: [Monitors]
      summary: Describe an incident
      responses:
        "200":
          description: The incident.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Incident"}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/incidents/{id}/feedback:
    parameters:
      - $ref: "#/components/parameters/IncidentId"
    post:
      operationId: postFeedback
      tags: [Monitors]
      summary: Label an incident
      description: The rows of a `normal` one return to the training data of the entity's own model.
      requestBody:
        content:
          application/json:
            schema: {type: object, required: [label], properties: {label: {$ref: "#/components/schemas/Feedback"}}}
            examples:
              normal:
                value: {label: normal}
      responses:
        "200":
          description: The incident.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Incident"}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/models/{name}/plot.svg:
    get:
      operationId: drawModelSvg
      tags: [Plots]
      summary: Plot a stored model, as SVG
      parameters:
        - $ref: "#/components/parameters/ModelReference"
        - {name: options, in: query, schema: {$ref: "#/components/schemas/PlotOptions"}}
      responses:
        "200": {$ref: "#/components/responses/Svg"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/models/{name}/plot.png:
    get:
      operationId: drawModelPng
      tags: [Plots]
      summary: Plot a stored model, as PNG
      parameters:
        - $ref: "#/components/parameters/ModelReference"
        - {name: options, in: query, schema: {$ref: "#/components/schemas/PlotOptions"}}
      responses:
        "200": {$ref: "#/components/responses/Png"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/jobs/{id}/plot.svg:
    get:
      operationId: drawJobSvg
      tags: [Plots]
      summary: Plot a job that has succeeded, as SVG
      parameters:
        - $ref: "#/components/parameters/JobId"
        - {name: options, in: query, schema: {$ref: "#/components/schemas/PlotOptions"}}
      responses:
        "200": {$ref: "#/components/responses/Svg"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/jobs/{id}/plot.png:
    get:
      operationId: drawJobPng
      tags: [Plots]
      summary: Plot a job that has succeeded, as PNG
      parameters:
        - $ref: "#/components/parameters/JobId"
        - {name: options, in: query, schema: {$ref: "#/components/schemas/PlotOptions"}}
      responses:
        "200": {$ref: "#/components/responses/Png"}
        default: {$ref: "#/components/responses/Problem"}

  /:
    get:
      operationId: console
      tags: [Service]
      summary: Get the first page of the console
      responses:
        "200": {$ref: "#/components/responses/Page"}
        default: {$ref: "#/components/responses/Page"}

  /console/{page}:
    get:
      operationId: consolePage
      tags: [Service]
      summary: Get another page of the console
      parameters:
        - {name: page, in: path, required: true, schema: {type: string}, example: models}
      responses:
        "200": {$ref: "#/components/responses/Page"}
        default: {$ref: "#/components/responses/Page"}

  /console/files/{file}:
    get:
      operationId: consoleFile
      tags: [Service]
      summary: Get a script, a style sheet or an example that the pages load
      parameters:
        - {name: file, in: path, required: true, schema: {type: string}, example: pump.csv}
      responses:
        "200":
          description: The file.
          content:
            "*/*": {}
        "304": {description: It has not changed.}
        default: {$ref: "#/components/responses/Problem"}

  /docs:
    get:
      operationId: reference
      tags: [Service]
      summary: Get this specification as an HTML page
      responses:
        "200": {$ref: "#/components/responses/Page"}
        default: {$ref: "#/components/responses/Problem"}

  /healthz:
    get:
      operationId: health
      tags: [Service]
      summary: Check liveness
      security: []
      responses:
        "200": {$ref: "#/components/responses/Healthy"}
        default: {$ref: "#/components/responses/Problem"}

  /readyz:
    get:
      operationId: readiness
      tags: [Service]
      summary: Check that the store responds and the server is not shutting down
      security: []
      responses:
        "200": {$ref: "#/components/responses/Healthy"}
        default: {$ref: "#/components/responses/Problem"}

  /metrics:
    get:
      operationId: metrics
      tags: [Service]
      summary: Get the Prometheus metrics
      responses:
        "200":
          description: The metrics.
          content:
            text/plain: {schema: {type: string}}
        default: {$ref: "#/components/responses/Problem"}

  /openapi.yaml:
    get:
      operationId: description
      tags: [Service]
      summary: Get this specification
      responses:
        "200":
          description: The OpenAPI specification.
          content:
            application/yaml: {}
        default: {$ref: "#/components/responses/Problem"}

components:
  securitySchemes:
    bearer: {type: http, scheme: bearer, description: One of the API keys.}
    basic: {type: http, scheme: basic, description: "Any user name, with a key as the password."}

  parameters:
    JobId: {name: id, in: path, required: true, schema: {type: string}}
    Name: {name: name, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}, example: pump}
    ModelReference: {name: name, in: path, required: true, schema: {$ref: "#/components/schemas/ModelReference"}, example: pump}
    IdempotencyKey:
      name: Idempotency-Key
      in: header
      description: |
        While the first job with this key is kept, a repeat returns that job, or 422 if the request differs in
        anything but `wait` and the order of its fields. If that job failed with `unavailable`, `busy`, `internal` or
        `crashed`, a repeat starts a new job.
      schema: {type: string}
    PutIdempotencyKey:
      name: Idempotency-Key
      in: header
      description: |
        For `LATENTD_JOB_RETENTION` after a `PUT` with this key succeeded, a repeat changes nothing and gets the same
        response, and a different `PUT` gets 422.
      schema: {type: string}
    IfMatch:
      name: If-Match
      in: header
      description: "`*` or a list of entity tags. Unless the resource exists and one matches its `ETag` strongly, the response is 412."
      schema: {type: string}
    IfNoneMatch:
      name: If-None-Match
      in: header
      description: "`*` or a list of entity tags. If the resource exists and one matches its `ETag` weakly, the response is 304 to a `GET`, and otherwise 412."
      schema: {type: string}
    ListLimit:
      name: limit
      in: query
      description: The maximum number of items on the page, by default 10,000. A page of datasets also ends after 4 MiB of column names.
      schema: {type: integer, minimum: 1, maximum: 1000}
    MonitorName: {name: name, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}, example: pumps}
    IncidentId: {name: id, in: path, required: true, schema: {type: string}, example: 5f0c1e9ab2d34c7788e6a1b0}
    PageLimit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
    Cursor: {name: cursor, in: query, description: The `next_cursor` of the previous page., schema: {type: string}}

  headers:
    ETag: {description: The strong entity tag of the model version or dataset., required: true, schema: {type: string}}
    Location: {description: The path of what was created., required: true, schema: {type: string}}
    Notes:
      description: The `notes` of a CSV or npy response that has any, as a JSON array of strings with non-ASCII characters escaped. If some do not fit, the last element says how many are omitted.
      schema: {type: string}

  examples:
    Readings:
      summary: A table with a time column
      value: |
        time,pressure,temperature
        2026-03-01T10:00:00Z,2.91,81.5
        2026-03-01T10:01:00Z,3.12,80.2
        2026-03-01T10:02:00Z,3.04,82.1
        2026-03-01T10:03:00Z,2.83,80.9
        2026-03-01T10:04:00Z,5.13,95.2
        2026-03-01T10:05:00Z,4.78,94.1
        2026-03-01T10:06:00Z,5.27,93.8
        2026-03-01T10:07:00Z,4.95,96.4

  responses:
    Fitted:
      description: The job succeeded within `wait`. If it fails or is canceled in that time, the response is a problem with `job`.
      headers:
        Location: {$ref: "#/components/headers/Location"}
      content:
        application/json: {schema: {$ref: "#/components/schemas/Job"}}
    Accepted:
      description: |
        The job and its data are on disk. Disconnecting does not cancel it. If the job has succeeded but no memory is free
        for its `result`, that is omitted: get it from `Location`.
      headers:
        Location: {$ref: "#/components/headers/Location"}
      content:
        application/json: {schema: {$ref: "#/components/schemas/Job"}}
    Job:
      description: The job, whatever its status.
      content:
        application/json: {schema: {$ref: "#/components/schemas/Job"}}
    Dataset:
      description: The dataset's metadata.
      headers:
        ETag: {$ref: "#/components/headers/ETag"}
      content:
        application/json: {schema: {$ref: "#/components/schemas/Dataset"}}
    Monitor:
      description: The monitor.
      headers:
        ETag: {description: "The entity tag of its definition and silences, for conditional writes.", required: true, schema: {type: string}}
      content:
        application/json: {schema: {$ref: "#/components/schemas/Monitor"}}
    NotModified:
      description: "`If-None-Match` matches the current `ETag`."
      headers:
        ETag: {$ref: "#/components/headers/ETag"}
    Svg:
      description: The plot. Its text is drawn with the viewer's fonts.
      content:
        image/svg+xml: {}
    Png:
      description: The plot, with a pixel width of twice `width`.
      content:
        image/png: {}
    Page:
      description: A page for a browser.
      content:
        text/html: {}
    Healthy:
      description: The check passed.
      content:
        application/json:
          schema:
            type: object
            required: [status]
            properties:
              status: {const: ok}
    Problem:
      description: |
        400 malformed request, 401 no valid key, 403 cross-origin request, unknown host or unconfigured proxy, 404 unknown
        name or id, 405 method not allowed, 408 transfer timeout, 409 conflict with the current state, 412 `If-Match` or
        `If-None-Match` is false, 413 limit exceeded, 415 unsupported media type or encoding, 422 well-formed but invalid,
        429 the job queue, the call queue or memory is full, 503 the store is unavailable. The code `call_timeout` has
        status 422, and means that a computation was stopped after `LATENTD_CALL_TIMEOUT`.
      headers:
        Retry-After: {description: "Seconds to wait, with 429 and 503.", schema: {type: integer}}
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
          example:
            type: about:blank
            title: Unprocessable Entity
            status: 422
            code: invalid
            detail: 'unknown field "compnents": did you mean "components"?'
            pointer: /compnents

  schemas:
    # Values

    Name: {type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$"}
    ModelReference:
      description: A stored model, as `pump` (its current version) or `pump@3`.
      type: string
      pattern: "^[A-Za-z0-9][A-Za-z0-9._-]{0,127}(@[0-9]+)?$"
    ModelOrReference: {oneOf: [{$ref: "#/components/schemas/ModelReference"}, {$ref: "#/components/schemas/Model"}]}
    Real: {oneOf: [{type: number}, {type: string, enum: [Infinity, -Infinity]}]}
    Reals: {type: array, items: {$ref: "#/components/schemas/Real"}}
    Vector: {type: array, items: {type: number}}
    Matrix: {type: array, items: {$ref: "#/components/schemas/Vector"}}
    Indices: {type: array, items: {type: integer, minimum: 0}}
    Strings: {type: array, items: {type: string}}
    Symbols: {description: Categories. They are compared as strings., type: array, items: {type: [string, number]}}
    StreamState: {description: "Opaque. Sent back with the next rows, it continues each stream.", type: string}
    Notes: {description: Warnings and informational messages., type: array, items: {type: string}}
    Time: {type: string, format: date-time}
    Seed: {description: The same seed gives the same result., type: integer, minimum: 0, default: 0}
    Wait: {description: Seconds to wait for the job to finish., type: number, minimum: 0, maximum: 604800, default: 0}

    # Data

    Cell: {type: [number, string, boolean, "null"]}
    Record: {type: object, additionalProperties: {$ref: "#/components/schemas/Cell"}}
    Table:
      description: One column, rows, records, one record, one list for each column, or the `data` of a Prometheus query reply.
      anyOf:
        - {type: array, items: {$ref: "#/components/schemas/Cell"}}
        - {type: array, items: {type: array, items: {$ref: "#/components/schemas/Cell"}}}
        - {type: array, items: {$ref: "#/components/schemas/Record"}}
        - {$ref: "#/components/schemas/Record"}
        - {type: object, additionalProperties: {type: array, items: {$ref: "#/components/schemas/Cell"}}}
        - {type: object, required: [resultType, result], properties: {resultType: {type: string, enum: [matrix, vector]}, result: {type: array, items: {type: object}}}}
    Data:
      type: object
      properties:
        data: {$ref: "#/components/schemas/Table"}
        sequences: {description: "Independent sequences, instead of `data`.", type: array, items: {$ref: "#/components/schemas/Table"}}
    CsvOptions:
      description: Overrides for the detected CSV dialect.
      type: object
      properties:
        sheet: {description: "The sheet of an xlsx workbook. The default is the first visible one.", type: string}
        delimiter: {description: "The field delimiter: `comma`, `semicolon`, `tab`, `pipe`, `space`, or the character.", type: string}
        decimal: {description: The decimal separator., type: string, enum: [point, comma, ".", ","]}
        header: {description: Whether there is a header line with column names., type: boolean}
    DataOptions:
      type: object
      allOf: [{$ref: "#/components/schemas/CsvOptions"}]
      properties:
        dataset: {description: "A stored table, instead of data in the body.", $ref: "#/components/schemas/Name"}
        columns: {description: "Selects named columns, or names unnamed ones. Required to give the order when named data is sent to a model without column names.", $ref: "#/components/schemas/Strings"}
        ignore: {description: Columns to exclude., $ref: "#/components/schemas/Strings"}
        missing: {description: Additional tokens that denote a missing value., type: array, items: {type: [string, number]}}
        types:
          description: "Overrides the inferred type of columns, by name or by the index of an unnamed one. In a query, also `valve:category,unit:identifier`."
          type: [object, string]
          additionalProperties: {$ref: "#/components/schemas/ColumnType"}
        sequence_column: {description: Splits the table into sequences by this column's value., type: string}
        time_column:
          description: The time column, or a date column and a time-of-day column. By default it is inferred from the values.
          type: [string, array]
          items: {type: string}
          minItems: 1
          maxItems: 2
        time_format:
          description: "The order of the date fields (`dmy`, `mdy`, `ymd`, or a pattern such as `DD/MM/YYYY`), or the unit of an epoch (`unix`, `unix_ms`, `unix_us`, `unix_ns`, or `excel` for serial dates). By default it is inferred."
          type: string
        timezone:
          description: "The zone of times without an offset: an IANA name such as `Europe/Berlin`, or an offset such as `-05:00`. The default is that of the model's training data, or else UTC."
          type: string
        name_column: {description: "Reads long format: one column for each name in this column, or in these columns joined by periods.", anyOf: [{type: string}, {$ref: "#/components/schemas/Strings"}]}
        value_column: {description: "Reads long format, with the values of this column.", type: string}

    # Model documents

    Kind: {type: string, enum: [auto, bernoulli, categorical, poisson, gaussian, student-t, mixed, gmm, mixture, hmm, bayesian-gmm, regression, mean-field, kde, vae, diffusion, language-model]}
    Model:
      oneOf:
        - {$ref: "#/components/schemas/Emission"}
        - {$ref: "#/components/schemas/Hmm"}
        - {$ref: "#/components/schemas/GenericMixture"}
        - {$ref: "#/components/schemas/BayesianGmm"}
        - {$ref: "#/components/schemas/Regression"}
        - {$ref: "#/components/schemas/Vae"}
        - {$ref: "#/components/schemas/Diffusion"}
        - {$ref: "#/components/schemas/Kde"}
        - {$ref: "#/components/schemas/Auto"}
        - {$ref: "#/components/schemas/LanguageModel"}
    Emission:
      description: A model of independent rows, which can be the emission distribution of an HMM state.
      oneOf:
        - {$ref: "#/components/schemas/Bernoulli"}
        - {$ref: "#/components/schemas/Categorical"}
        - {$ref: "#/components/schemas/Poisson"}
        - {$ref: "#/components/schemas/Gaussian"}
        - {$ref: "#/components/schemas/StudentT"}
        - {$ref: "#/components/schemas/Mixed"}
        - {$ref: "#/components/schemas/Gmm"}
    ModelBase:
      description: Metadata that a fit adds to a document, so that later data is read the same way.
      type: object
      properties:
        format: {type: integer, const: 1}
        columns: {$ref: "#/components/schemas/Strings"}
        missing: {$ref: "#/components/schemas/Strings"}
        lags: {$ref: "#/components/schemas/Lags"}
        window: {$ref: "#/components/schemas/Window"}
        training_rows: {description: "The smallest number of observed values in any column of its training data, counting weights.", type: integer, minimum: 1}
        validation: {$ref: "#/components/schemas/Validation"}
        calibration: {$ref: "#/components/schemas/Calibration"}
        schema: {$ref: "#/components/schemas/TableSchema"}
        run_lengths:
          description: For each column, its longest runs of equal and of missing values in training. A much longer run is an incident.
          type: object
          required: [row_count, idle_values, idle, repeated, missing]
          properties:
            row_count: {type: integer}
            idle_values: {description: The value of the longest run., $ref: "#/components/schemas/Vector"}
            idle: {description: The length of that run., $ref: "#/components/schemas/Indices"}
            repeated: {description: The longest run of another value., $ref: "#/components/schemas/Indices"}
            missing: {$ref: "#/components/schemas/Indices"}
    ColumnType: {type: string, enum: [number, boolean, category, timestamp, identifier]}
    TableSchema:
      description: How a table was read. Later data for a model is read in the same way as its training table.
      type: object
      additionalProperties: false
      properties:
        columns:
          description: Every column of the table, in its order. For long-format data, those of its wide form.
          type: array
          items:
            type: object
            additionalProperties: false
            required: [type, role]
            properties:
              name: {description: Empty for an unnamed column., type: string}
              type: {$ref: "#/components/schemas/ColumnType"}
              role: {type: string, enum: [feature, time, sequence, weight, quality, label, unused]}
              unit: {description: "The suffix or currency prefix of the values, or the column's entry in a row of units.", type: string}
              good_value: {description: "The text that means good in a quality column, if that is not a standard status.", type: string}
        name_column: {description: Present if the table was in long format., type: string}
        value_column: {type: string}
        time_format: {type: string}
        timezone: {type: string}
        decimal: {description: Present if the numbers had decimal commas., type: string, enum: [comma]}
        sampling_interval: {description: "The median step between the times of a sequence, in seconds.", type: number, minimum: 0}
    Validation:
      description: The result of testing the false-alarm rate forward in time. A model that fails has no calibration, and storing it adds none.
      type: object
      required: [passed, false_alarm_rate, drifting_columns]
      properties:
        passed: {type: boolean}
        false_alarm_rate: {description: "The fraction of later rows flagged at a nominal 1%, as the median over the folds.", type: number}
        drifting_columns: {$ref: "#/components/schemas/Strings"}
        extrapolated_false_alarm_rate: {description: The fraction flagged if the trends of `drifting_columns` continue., type: number}
        extrapolates_inputs: {description: Present if a regression failed only because `drifting_columns` are inputs whose trends its target lacks., type: boolean}
    Lags:
      description: |
        For `gaussian`, `gmm` and `hmm`: each row is scored conditional on the previous `lags` rows. A Gaussian's coordinates are
        then the row, the previous row, and so on.
      type: integer
      minimum: 0
      maximum: 1000
      default: 0
    Window: {description: "`p_value` is computed from the mean log density of the last `window` rows.", type: integer, minimum: 1, maximum: 100000, default: 1}
    Calibration:
      description: The score distributions from which `p_value` is computed. A fit writes it, and storing a document without one adds it.
      type: object
      required: [rows]
      properties:
        source: {type: string, enum: [held-out, samples]}
        rows: {description: "The distribution of row or window scores.", $ref: "#/components/schemas/Curve"}
        sequences: {description: The distribution of a sequence's score., $ref: "#/components/schemas/Curve"}
        sequence_reference:
          description: A sequence scores as its lowest run of rows, `sequence_reference` + Σ(score − `sequence_reference`). Without it, as its lowest row.
          type: number
        rare_components:
          description: Upper bounds on the scores of rows that are assigned to rare components or states.
          type: object
          required: [indices, max_scores]
          properties:
            indices: {type: array, items: {type: integer, minimum: 0}}
            max_scores: {$ref: "#/components/schemas/Vector"}
        marginal:
          description: A test of each row's most extreme cell. `cdf` is the distribution of −max |z|, and a row's p-value is at most `p_value_factor` times its value.
          type: object
          required: [centers, scales, cdf]
          properties:
            centers: {$ref: "#/components/schemas/Vector"}
            scales: {$ref: "#/components/schemas/Vector"}
            cdf: {$ref: "#/components/schemas/Curve"}
            p_value_factor: {type: number, exclusiveMinimum: 0, default: 1}
    Curve:
      description: The empirical CDF of normal scores at each of `scores`, with a generalised Pareto tail below the first.
      type: object
      required: [scores, p_values, tail_scale]
      properties:
        count: {description: The number of scores that it was estimated from., type: integer}
        scores: {$ref: "#/components/schemas/Vector"}
        p_values: {$ref: "#/components/schemas/Vector"}
        tail_scale: {type: number, exclusiveMinimum: 0}
        tail_shape: {type: number, minimum: 0}
    CovarianceType: {type: string, enum: [full, tied, diag, spherical], default: full}
    Bernoulli:
      type: object
      allOf: [{$ref: "#/components/schemas/ModelBase"}]
      required: [kind, p]
      properties:
        kind: {const: bernoulli}
        p: {description: "The probability of a 1, or one for each column.", oneOf: [{type: number}, {$ref: "#/components/schemas/Vector"}]}
    Categorical:
      type: object
      allOf: [{$ref: "#/components/schemas/ModelBase"}]
      required: [kind, probabilities]
      properties:
        kind: {const: categorical}
        probabilities: {$ref: "#/components/schemas/Vector"}
        symbols: {description: "By default 0, 1, ….", $ref: "#/components/schemas/Symbols"}
        unseen_probability:
          description: The probability of a symbol that is not in `symbols`. A fit sets it; without it, such a symbol is rejected.
          type: number
    Poisson:
      type: object
      allOf: [{$ref: "#/components/schemas/ModelBase"}]
      required: [kind, rates]
      properties:
        kind: {const: poisson}
        rates: {$ref: "#/components/schemas/Vector"}
    Gaussian:
      description: It has `covariance` or `variance`.
      type: object
      allOf: [{$ref: "#/components/schemas/ModelBase"}]
      required: [kind, mean]
      properties:
        kind: {const: gaussian}
        mean: {$ref: "#/components/schemas/Vector"}
        covariance: {$ref: "#/components/schemas/Matrix"}
        variance: {$ref: "#/components/schemas/Vector"}
    StudentT:
      type: object
      allOf: [{$ref: "#/components/schemas/ModelBase"}]
      required: [kind, mean, scale, degrees_of_freedom]
      properties:
        kind: {const: student-t}
        mean: {$ref: "#/components/schemas/Vector"}
        scale: {description: "The scale matrix, or its diagonal.", anyOf: [{$ref: "#/components/schemas/Matrix"}, {$ref: "#/components/schemas/Vector"}]}
        degrees_of_freedom: {type: number, minimum: 0.5, maximum: 1.0e+6}
    Mixed:
      description: A Gaussian over the numeric columns, if there are any, times a categorical distribution for each category column.
      type: object
      allOf: [{$ref: "#/components/schemas/ModelBase"}]
      required: [kind]
      properties:
        kind: {const: mixed}
        mean: {$ref: "#/components/schemas/Vector"}
        covariance: {$ref: "#/components/schemas/Matrix"}
        variance: {$ref: "#/components/schemas/Vector"}
        categories:
          type: array
          items:
            type: object
            required: [column, symbols, probabilities]
            properties:
              column: {description: "Its index among all of the model's columns, in increasing order.", type: integer, minimum: 0}
              symbols: {$ref: "#/components/schemas/Symbols"}
              probabilities: {$ref: "#/components/schemas/Vector"}
              unseen_probability: {description: As in a `categorical` document., type: number}
    MixtureFamily: {type: string, enum: [gaussian, poisson, bernoulli, categorical, student-t, mixed]}
    GenericMixture:
      type: object
      allOf: [{$ref: "#/components/schemas/ModelBase"}]
      required: [kind, family, weights, components]
      properties:
        kind: {const: mixture}
        state_names: {$ref: "#/components/schemas/StateNames"}
        family: {$ref: "#/components/schemas/MixtureFamily"}
        weights: {$ref: "#/components/schemas/Vector"}
        components:
          description: Documents of the kind that `family` names, or `mixed` ones for `categorical`. Their `kind` may be omitted.
          type: array
          items: {anyOf: [{$ref: "#/components/schemas/Emission"}, {type: object, not: {required: [kind]}, additionalProperties: true}]}
        covariance_type: {description: The constraint that a fit from this model keeps., $ref: "#/components/schemas/CovarianceType"}
    Hmm:
      type: object
      allOf: [{$ref: "#/components/schemas/ModelBase"}]
      required: [kind, initial, transition, emissions]
      properties:
        kind: {const: hmm}
        occupancy: {description: "The fraction of the training rows in each state, unless `initial` holds it. Only `update` reads it.", $ref: "#/components/schemas/Vector"}
        initial: {$ref: "#/components/schemas/Vector"}
        transition: {description: Row i holds the probabilities of the states that follow state i., $ref: "#/components/schemas/Matrix"}
        emissions: {type: array, items: {$ref: "#/components/schemas/Emission"}}
        covariance_type: {description: The constraint that a fit from this model keeps., $ref: "#/components/schemas/CovarianceType"}
        start:
          description: "`occupancy` says that a stream may begin in any state, so the p-values of its first rows allow for the unknown state."
          type: string
          enum: [estimated, occupancy]
          default: estimated
        state_names: {$ref: "#/components/schemas/StateNames"}
    StateNames:
      description: The unique name of each component or state, or null for an unnamed one.
      type: array
      items: {type: [string, "null"]}
    StateLabels:
      description: "If the model has `state_names`, the name of each row's component or state, or null for an unnamed one."
      type: array
      items: {type: [string, "null"]}
    LabelColumn:
      description: |
        A column that assigns rows to the component or state of that name. Empty cells are inferred. With two or more
        distinct labels, the default size is one component or state for each.
      type: string
    Gmm:
      type: object
      allOf: [{$ref: "#/components/schemas/Mixture"}]
      properties:
        kind: {const: gmm}
        state_names: {$ref: "#/components/schemas/StateNames"}
    BayesianGmm:
      description: A posterior over mixtures. `weights` and `means` are expectations, and each covariance is the inverse of an expected precision.
      type: object
      allOf: [{$ref: "#/components/schemas/Mixture"}]
      required: [mean_precision, degrees_of_freedom]
      properties:
        kind: {const: bayesian-gmm}
        mean_precision: {description: "For each component, or one for all.", oneOf: [{type: number}, {$ref: "#/components/schemas/Vector"}]}
        degrees_of_freedom: {description: "For each component, or one for all.", oneOf: [{type: number}, {$ref: "#/components/schemas/Vector"}]}
        weight_prior: {$ref: "#/components/schemas/WeightPrior"}
        concentration: {description: The concentration of the prior on the weights., type: number}
        counts: {description: The effective row count that each component adds to that prior., $ref: "#/components/schemas/Vector"}
    Layers:
      description: Dense layers with SiLU between them. Each has a row of weights and a bias for each of its outputs.
      type: array
      items:
        type: object
        required: [weights, biases]
        properties:
          weights: {$ref: "#/components/schemas/Matrix"}
          biases: {$ref: "#/components/schemas/Vector"}
    Standardised:
      description: The network's input is each column as (x − centre)/scale.
      type: object
      allOf: [{$ref: "#/components/schemas/ModelBase"}]
      required: [centres, scales]
      properties:
        centres: {$ref: "#/components/schemas/Vector"}
        scales: {$ref: "#/components/schemas/Vector"}
    Auto:
      description: The parameters depend on `mode`, and are not meant to be edited.
      type: object
      allOf: [{$ref: "#/components/schemas/ModelBase"}]
      required: [kind, mode]
      properties:
        kind: {const: auto}
        mode: {type: string, enum: [series, independent, events]}
        series: {description: "The transform, seasons and feature scales of each column, and the views.", type: object, additionalProperties: true}
        state: {description: The baselines and the calibration at the end of the training data., type: string, contentEncoding: base64}
        reference_columns: {description: "`independent`: the reference rows, by column.", $ref: "#/components/schemas/Matrix"}
        mixture: {description: "`independent`: the `gmm` that gives log densities, expected values and bands.", $ref: "#/components/schemas/Gmm"}
        row_ensemble: {description: "`independent`: the calibration of each view and of their combination.", $ref: "#/components/schemas/Ensemble"}
        symbols: {$ref: "#/components/schemas/Symbols"}
        trigrams:
          description: "`events`: groups of three events and a count. Event 0 is a sequence's boundary, 1 an unknown event, and 2 the first of `symbols`."
          type: array
          items: {type: integer}
        bursts: {description: "`events`: for each symbol, its count and the sum and the sum of squares of its recent repetitions.", $ref: "#/components/schemas/Matrix"}
        event_test: {description: "`events`: the calibration of events.", $ref: "#/components/schemas/EventTest"}
        sequence_test:
          description: "`events`: the calibration and the count vectors of complete sequences."
          allOf: [{$ref: "#/components/schemas/EventTest"}]
          properties:
            event_weights: {description: The weight of each event in the distance between count vectors., $ref: "#/components/schemas/Vector"}
            count_vectors: {description: "Pairs of an event and its count. Each vector ends with 0, 0.", $ref: "#/components/schemas/Indices"}
    EventTest:
      type: object
      required: [ensemble, flags_unseen]
      properties:
        ensemble: {$ref: "#/components/schemas/Ensemble"}
        flags_unseen: {description: Whether a symbol outside `symbols` is always anomalous., type: boolean}
    Ensemble:
      type: object
      required: [views, combined]
      properties:
        views:
          description: The distribution of each view's negated statistic.
          type: object
          properties:
            range_neighbors: {$ref: "#/components/schemas/Curve"}
            whitened_neighbors: {$ref: "#/components/schemas/Curve"}
            extreme_cell: {$ref: "#/components/schemas/Curve"}
            transition: {$ref: "#/components/schemas/Curve"}
            burst: {$ref: "#/components/schemas/Curve"}
            event_counts: {$ref: "#/components/schemas/Curve"}
            worst_transition: {$ref: "#/components/schemas/Curve"}
            mean_transition: {$ref: "#/components/schemas/Curve"}
        combined: {description: The distribution of log₁₀ of the smallest weighted p-value., $ref: "#/components/schemas/Curve"}
    Kde:
      type: object
      allOf: [{$ref: "#/components/schemas/ModelBase"}]
      required: [kind, bandwidths, weights, references]
      properties:
        kind: {const: kde}
        bandwidths: {description: "The kernel's standard deviation in each column, in its units.", $ref: "#/components/schemas/Vector"}
        weights: {description: The probability of each reference row., $ref: "#/components/schemas/Vector"}
        references: {$ref: "#/components/schemas/Matrix"}
    Vae:
      type: object
      allOf: [{$ref: "#/components/schemas/Standardised"}]
      required: [kind, latent, encoder, decoder, log_noise]
      properties:
        kind: {const: vae}
        latent: {type: integer}
        encoder: {description: "From a row to the means of q(z | x), then its log standard deviations.", $ref: "#/components/schemas/Layers"}
        decoder: {description: From z to the mean of a row., $ref: "#/components/schemas/Layers"}
        log_noise: {description: The log of each standardised column's standard deviation about that mean., $ref: "#/components/schemas/Vector"}
    Diffusion:
      description: A Gaussian's exact estimate of the noise, and a network that corrects it.
      type: object
      allOf: [{$ref: "#/components/schemas/Standardised"}]
      required: [kind, beta, axis_variances, log_errors, layers]
      properties:
        kind: {const: diffusion}
        beta: {$ref: "#/components/schemas/Vector"}
        axes: {description: "The Gaussian's principal axes, one per row. Without them the columns are the axes.", $ref: "#/components/schemas/Matrix"}
        axis_variances: {$ref: "#/components/schemas/Vector"}
        log_errors:
          description: For each step and axis, the log of the estimate's mean square error divided by the Gaussian's. It sets the variance of the reverse step.
          $ref: "#/components/schemas/Matrix"
        layers: {$ref: "#/components/schemas/Layers"}
    LanguageModel:
      description: Its tokens are `symbols`, then the end-of-sequence token, then the unknown token.
      type: object
      allOf: [{$ref: "#/components/schemas/ModelBase"}]
      required: [kind, symbols, context, embedding_size, embeddings, layers]
      properties:
        kind: {const: language-model}
        symbols: {$ref: "#/components/schemas/Symbols"}
        context: {type: integer}
        ends: {description: Whether sequences end. A fit to one stream gives the end-of-sequence token zero probability., type: boolean, default: true}
        embedding_size: {type: integer}
        embeddings: {description: A row for each token., $ref: "#/components/schemas/Matrix"}
        layers: {description: "From the context's embeddings, newest first and each divided by the square root of its distance, to each token's logit.", $ref: "#/components/schemas/Layers"}
        end_weights: {description: "For each context position, each token's contribution to the end-of-sequence logit.", $ref: "#/components/schemas/Matrix"}
        strays: {description: "For each symbol, its context-independent probability of being next. The softmax distributes the remaining probability.", $ref: "#/components/schemas/Vector"}
        unknown_stray: {description: The same for an unknown symbol., type: number, default: 0}
    Regression:
      description: The target is `intercept`, plus each coefficient times its term, plus Gaussian noise.
      type: object
      allOf: [{$ref: "#/components/schemas/ModelBase"}, {$ref: "#/components/schemas/Basis"}]
      required: [kind, coefficients, noise_precision]
      properties:
        kind: {const: regression}
        target: {description: "The target's column, which is among `columns`. Without it, `score` must be given one.", type: [string, integer]}
        inputs: {description: "The number of columns, excluding the target.", type: integer, minimum: 1}
        coefficients:
          description: In the data's units. One for each input; or each input's powers from 1 up, input by input; or one for each relevance vector.
          $ref: "#/components/schemas/Vector"
        intercept: {type: number, default: 0}
        noise_precision: {type: number, exclusiveMinimum: 0}
        relevance_vectors: {description: The centres of the kernels that were kept., $ref: "#/components/schemas/Matrix"}
        scaled:
          description: The same polynomial in (x − origin)/scale, which predictions and `posterior` use.
          type: object
          required: [origin, scale, coefficients]
          properties:
            origin: {$ref: "#/components/schemas/Vector"}
            scale: {$ref: "#/components/schemas/Vector"}
            coefficients: {$ref: "#/components/schemas/Vector"}
            intercept: {type: number, default: 0}
        posterior:
          description: The posterior of the retained weights. Without it the coefficients are point estimates.
          type: object
          required: [terms, term_means, covariance_root]
          properties:
            terms: {description: Their indices in `coefficients`., $ref: "#/components/schemas/Indices"}
            sd: {description: Their standard deviations. It follows from `covariance_root`., $ref: "#/components/schemas/Vector"}
            term_means: {description: The term values at which the prediction does not depend on the weights., $ref: "#/components/schemas/Vector"}
            level_variance: {description: The variance of the regression function at `term_means`., type: number, minimum: 0}
            covariance_root: {description: "R, where RᵀR is their covariance. Trailing zeros of a row are omitted.", $ref: "#/components/schemas/Matrix"}
    Basis:
      type: object
      properties:
        basis: {type: string, enum: [linear, polynomial, gaussian], default: linear}
        degree: {description: Required for `polynomial`. There are no cross terms., type: integer, minimum: 1, maximum: 30}
        width:
          description: The bandwidth of the kernels exp(−‖x−c‖²/2width²), or one for each input. By default a fit selects the one with the highest lower bound.
          oneOf: [{type: number, exclusiveMinimum: 0}, {$ref: "#/components/schemas/Vector"}]
    Target:
      description: A column's name, its index if the columns have no names, or a number for each row.
      oneOf: [{type: [string, integer]}, {$ref: "#/components/schemas/Vector"}]
    WeightPrior: {type: string, enum: [dirichlet, dirichlet-process, none], default: dirichlet}
    Mixture:
      description: K Gaussians over d columns.
      type: object
      allOf: [{$ref: "#/components/schemas/ModelBase"}]
      required: [kind, weights, means, covariances]
      properties:
        weights: {$ref: "#/components/schemas/Vector"}
        means: {$ref: "#/components/schemas/Matrix"}
        covariance_type: {$ref: "#/components/schemas/CovarianceType"}
        covariances:
          description: K×d×d for `full`, d×d for `tied`, K×d for `diag`, K for `spherical`.
          anyOf: [{type: array, items: {$ref: "#/components/schemas/Matrix"}}, {$ref: "#/components/schemas/Matrix"}, {$ref: "#/components/schemas/Vector"}]

    # Fitting

    FitOptions:
      type: object
      allOf: [{$ref: "#/components/schemas/DataOptions"}]
      properties:
        name: {description: Store the model as this name's next version., $ref: "#/components/schemas/Name"}
        update:
          description: Continue this single distribution, `gmm`, `mixture` or `hmm` from the new rows alone. It is fixed at submission.
          allOf: [{$ref: "#/components/schemas/ModelOrReference"}]
        decay: {description: "With `update`: the fraction of the earlier rows' weight to discard.", type: number, minimum: 0, maximum: 0.999999, default: 0}
        promote:
          description: |
            Whether the new version becomes current. If this is absent, it does unless it lost a column of the current
            version that the request did not drop, has under a tenth of its training rows, or lacks its held-out
            calibration. `true` skips these checks. A version that was requested later is never replaced.
          type: boolean
        wait: {$ref: "#/components/schemas/Wait"}
        time_limit:
          description: Seconds that the fit may run, counted over all of its attempts. An iterative fit then returns the best model so far.
          type: number
          exclusiveMinimum: 0
          maximum: 604800
          default: 3600
        seed: {$ref: "#/components/schemas/Seed"}
        lags: {$ref: "#/components/schemas/Lags"}
        window: {$ref: "#/components/schemas/Window"}
        calibration:
          description: "Ordered rows are validated forward in time, and a model that fails gives no p-values. `stationary` skips that."
          type: string
          enum: [validated, stationary]
          default: validated
    WeightedFitOptions:
      type: object
      allOf: [{$ref: "#/components/schemas/FitOptions"}]
      properties:
        weight_column: {description: The column of frequency weights., type: string}
        row_weights: {description: A frequency weight for each row., type: array, items: {type: number, minimum: 0}}
    IterationOptions:
      type: object
      properties:
        init:
          description: Run once from this initial model, with its structure and columns. It is fixed at submission.
          allOf: [{$ref: "#/components/schemas/ModelOrReference"}]
        restarts: {description: The number of initializations. By default it is chosen from the data., type: integer, minimum: 1, maximum: 1000}
        max_iterations: {type: integer, minimum: 0, maximum: 1000000, default: 1000}
        tolerance:
          description: Stop when the estimated remaining gain per row is below this value. 0 runs exactly `max_iterations`.
          type: number
          minimum: 0
          default: 1.0e-6
        accelerate:
          description: With `false`, each iteration is the standard update on all rows.
          type: boolean
          default: true
        variance_floor: {$ref: "#/components/schemas/VarianceFloor"}
    VarianceFloor:
      description: The minimum variance, as a fraction of each column's robust variance. 0 turns floors off.
      type: number
      minimum: 0
      maximum: 1
      default: 1.0e-6
    Size:
      description: A number, a list to choose from, or `auto`, which increases the count while the criterion improves, up to 64.
      default: auto
      oneOf:
        - {type: integer, minimum: 1, maximum: 1000}
        - {type: array, items: {type: integer, minimum: 1, maximum: 1000}}
        - {const: auto}
    Criterion: {description: The model selection criterion., type: string, enum: [bic, aic, holdout], default: bic}
    MixturePrior:
      description: A Dirichlet prior on the weights and a normal-Wishart one on each component, with scikit-learn's meanings.
      type: object
      properties:
        concentration: {description: "At least 1 for `gmm`, or the posterior has no mode.", type: number, minimum: 1.0e-100, maximum: 1.0e+15}
        mean: {$ref: "#/components/schemas/Vector"}
        mean_precision: {type: number, minimum: 1.0e-100, maximum: 1.0e+15}
        degrees_of_freedom: {type: number, minimum: 1.0e-100, maximum: 1.0e+15}
        covariance: {anyOf: [{$ref: "#/components/schemas/Matrix"}, {$ref: "#/components/schemas/Vector"}, {type: number}]}
    GmmOptions:
      type: object
      allOf: [{$ref: "#/components/schemas/WeightedFitOptions"}, {$ref: "#/components/schemas/IterationOptions"}]
      properties:
        components: {$ref: "#/components/schemas/Size"}
        covariance_type: {type: string, enum: [full, tied, diag, spherical, auto], default: full}
        criterion: {$ref: "#/components/schemas/Criterion"}
        label_column: {$ref: "#/components/schemas/LabelColumn"}
        prior: {description: Selects maximum a posteriori estimation., $ref: "#/components/schemas/MixturePrior"}
        fixed:
          description: With `init`, the parameters to hold fixed.
          type: array
          items: {type: string, enum: [weights, means, covariances]}
    MixtureOptions:
      type: object
      allOf: [{$ref: "#/components/schemas/WeightedFitOptions"}, {$ref: "#/components/schemas/IterationOptions"}]
      properties:
        family: {description: "By default that of `init`, or else `mixed`.", $ref: "#/components/schemas/MixtureFamily"}
        components: {$ref: "#/components/schemas/Size"}
        covariance_type: {type: string, enum: [full, tied, diag, spherical, auto], default: full}
        criterion: {$ref: "#/components/schemas/Criterion"}
        label_column: {$ref: "#/components/schemas/LabelColumn"}
        pseudocount: {description: Added to every count of a discrete column. 0 is plain maximum likelihood., type: number, minimum: 0, default: 0.01}
        fixed:
          description: With `init`, the parameters to hold fixed.
          type: array
          items: {type: string, enum: [weights, components]}
    BayesianGmmOptions:
      type: object
      allOf: [{$ref: "#/components/schemas/WeightedFitOptions"}, {$ref: "#/components/schemas/IterationOptions"}]
      properties:
        components:
          description: The maximum number of components, or `grow` to start from one and add components by splitting.
          default: 20
          oneOf: [{type: integer, minimum: 1, maximum: 1000}, {const: grow}]
        covariance_type: {$ref: "#/components/schemas/CovarianceType"}
        weight_prior: {$ref: "#/components/schemas/WeightPrior"}
        prior: {$ref: "#/components/schemas/MixturePrior"}
        prune: {description: Drop a component whenever that raises the ELBO. Off with `fixed`., type: boolean, default: true}
        fixed:
          description: With `init`, the parameters to hold fixed.
          type: array
          items: {type: string, enum: [weights, means, covariances]}
    RegressionOptions:
      description: "`target` is required, unless `init` has its column. `init` gives the basis. The iteration options do not apply to `least-squares`."
      type: object
      allOf: [{$ref: "#/components/schemas/WeightedFitOptions"}, {$ref: "#/components/schemas/IterationOptions"}, {$ref: "#/components/schemas/Basis"}]
      properties:
        target: {$ref: "#/components/schemas/Target"}
        method: {type: string, enum: [least-squares, evidence, variational], default: variational}
        prior:
          description: Gamma(a, b) on the weights' precisions and Gamma(c, d) on the noise's, for standardised data. `evidence` has none unless it is given.
          type: object
          properties:
            a: {type: number, minimum: 1.0e-30, maximum: 1.0e+9, default: 1.0e-6}
            b: {type: number, minimum: 1.0e-30, maximum: 1.0e+9, default: 1.0e-6}
            c: {type: number, minimum: 1.0e-30, maximum: 1.0e+9, default: 1.0e-6}
            d: {type: number, minimum: 1.0e-30, maximum: 1.0e+9, default: 1.0e-6}
    HmmOptions:
      type: object
      allOf: [{$ref: "#/components/schemas/FitOptions"}, {$ref: "#/components/schemas/IterationOptions"}]
      properties:
        states: {$ref: "#/components/schemas/Size"}
        label_column: {$ref: "#/components/schemas/LabelColumn"}
        criterion: {$ref: "#/components/schemas/Criterion"}
        emission:
          description: By default `categorical` for strings, and otherwise `gaussian`.
          type: string
          enum: [gaussian, gmm, poisson, bernoulli, categorical, student-t, mixed]
        components: {description: The number of components in each `gmm` emission., type: integer, minimum: 1, default: 2}
        covariance_type: {type: string, enum: [full, tied, diag, spherical, auto], default: full}
        symbols: {$ref: "#/components/schemas/Symbols"}
        pseudocount: {description: Added to every count. 0 is plain maximum likelihood., type: number, minimum: 0, default: 0.01}
        start:
          description: |
            How `initial` is estimated. `occupancy` sets it to the fraction of time spent in each state, so that a window may
            begin anywhere. The default is `estimated` from 20 sequences, and `occupancy` for fewer. With `init`, the default is
            `estimated` from 2 sequences unless its `start` is `occupancy`, and keeps the zeros in its `initial`.
          type: string
          enum: [estimated, occupancy]
        fixed:
          description: With `init`, the parameters to hold fixed.
          type: array
          items: {type: string, enum: [initial, transition, emissions]}
    NetworkOptions:
      type: object
      properties:
        init:
          description: Continue training this model, with its architecture and columns. It is fixed at submission.
          allOf: [{$ref: "#/components/schemas/ModelOrReference"}]
        hidden:
          description: The size of each hidden layer. By default it follows from the kind and the data.
          oneOf: [{type: integer, minimum: 1, maximum: 1024}, {type: array, minItems: 1, maxItems: 8, items: {type: integer, minimum: 1, maximum: 1024}}]
        epochs: {description: The maximum number of passes over the data. By default it follows from the data's size., type: integer, minimum: 1, maximum: 100000}
        batch_size: {type: integer, minimum: 1, maximum: 65536, default: 128}
        learning_rate: {description: "The peak learning rate of Adam. It decays to 0 over the epochs.", type: number, exclusiveMinimum: 0, default: 0.005}
        max_iterations: {description: An upper bound on the number of epochs., type: integer, minimum: 0, maximum: 1000000}
        tolerance:
          description: The minimum gain per held-out row that counts as progress. 0 runs every epoch and returns the last model.
          type: number
          minimum: 0
          default: 1.0e-6
    Transform: {type: string, enum: [none, log, rate, difference, circular]}
    AutoOptions:
      description: "`update`, `decay`, `lags`, `window` and `calibration` do not apply."
      type: object
      allOf: [{$ref: "#/components/schemas/FitOptions"}]
      properties:
        transforms:
          description: The transform of all columns, or of some columns by name. The others are chosen.
          oneOf: [{$ref: "#/components/schemas/Transform"}, {type: object, additionalProperties: {$ref: "#/components/schemas/Transform"}}]
        seasons: {description: The periods of every column. An empty list disables the search., type: array, maxItems: 4, items: {$ref: "#/components/schemas/Extent"}}
        adapt:
          description: The half-life of every column's level, or `false` for a model that never adapts.
          oneOf: [{$ref: "#/components/schemas/Extent"}, {type: boolean}]
        ordered: {description: Whether numeric rows are a time series or independent., type: boolean}
    KdeOptions:
      type: object
      allOf: [{$ref: "#/components/schemas/WeightedFitOptions"}]
      properties:
        bandwidth: {description: "In units of each column's robust scale. By default it is cross-validated.", type: number, minimum: 0.000001, maximum: 1000}
        max_references: {description: The maximum number of rows that the model stores., type: integer, minimum: 2, maximum: 100000, default: 2048}
    VaeOptions:
      type: object
      allOf: [{$ref: "#/components/schemas/WeightedFitOptions"}, {$ref: "#/components/schemas/NetworkOptions"}]
      properties:
        restarts: {description: The number of initializations. Each runs the first tenth of the epochs and the best continues., type: integer, minimum: 1, maximum: 1000, default: 4}
        latent: {description: "By default one for each column, up to 32.", type: integer, minimum: 1, maximum: 256}
        variance_floor: {$ref: "#/components/schemas/VarianceFloor"}
    DiffusionOptions:
      type: object
      allOf: [{$ref: "#/components/schemas/WeightedFitOptions"}, {$ref: "#/components/schemas/NetworkOptions"}]
      properties:
        steps: {type: integer, minimum: 1, maximum: 2000, default: 96}
        beta: {description: By default the log signal-to-noise ratio decreases in equal steps., $ref: "#/components/schemas/Beta"}
        variance_floor: {$ref: "#/components/schemas/VarianceFloor"}
    Beta:
      description: The fraction of the variance that a step turns into noise; one for all steps, or one for each.
      oneOf: [{type: number, minimum: 0, exclusiveMaximum: 1}, {$ref: "#/components/schemas/Vector"}]
    LanguageModelOptions:
      type: object
      allOf: [{$ref: "#/components/schemas/FitOptions"}, {$ref: "#/components/schemas/NetworkOptions"}]
      properties:
        context: {description: "The context length in symbols. By default the best of 16, 4, 2 and 1.", type: integer, minimum: 1, maximum: 256}
    GaussianOptions:
      type: object
      allOf: [{$ref: "#/components/schemas/WeightedFitOptions"}]
      properties:
        covariance_type: {$ref: "#/components/schemas/CovarianceType"}
        variance_floor: {$ref: "#/components/schemas/VarianceFloor"}
    MixedOptions:
      type: object
      allOf: [{$ref: "#/components/schemas/GaussianOptions"}]
      properties:
        pseudocount: {description: Added to the count of every category., type: number, minimum: 0, default: 0}
    CountOptions:
      type: object
      allOf: [{$ref: "#/components/schemas/WeightedFitOptions"}]
      properties:
        pseudocount: {description: Added to every count., type: number, minimum: 0, default: 0}
    CategoricalOptions:
      type: object
      allOf: [{$ref: "#/components/schemas/CountOptions"}]
      properties:
        symbols: {description: "The complete vocabulary, in the order to keep.", $ref: "#/components/schemas/Symbols"}

    # Jobs

    Status: {type: string, enum: [queued, running, succeeded, failed, canceled]}
    Progress:
      description: The objective after `iteration` updates. `iteration` resets to 0 when the fit switches to another initialization.
      type: object
      required: [iteration, value]
      properties:
        iteration: {type: integer}
        value: {type: number}
        rows: {description: "In an EM fit, the total weight of the rows that `value` sums over. It is smaller while the fit searches on a sample.", type: number}
    Job:
      type: object
      required: [id, kind, status, created_at]
      properties:
        id: {type: string}
        kind: {$ref: "#/components/schemas/Kind"}
        name: {$ref: "#/components/schemas/Name"}
        dataset: {description: "The stored dataset that was fitted. It may since have been replaced or deleted.", $ref: "#/components/schemas/Name"}
        update: {description: The stored version that `update` named., $ref: "#/components/schemas/ModelReference"}
        init: {description: The stored version that `init` named., $ref: "#/components/schemas/ModelReference"}
        distribution: {description: The stored version that `distribution` named., $ref: "#/components/schemas/ModelReference"}
        status: {$ref: "#/components/schemas/Status"}
        created_at: {$ref: "#/components/schemas/Time"}
        started_at: {$ref: "#/components/schemas/Time"}
        finished_at: {$ref: "#/components/schemas/Time"}
        progress: {$ref: "#/components/schemas/Progress"}
        error: {$ref: "#/components/schemas/Error"}
        result: {$ref: "#/components/schemas/Result"}
    Result:
      type: object
      allOf: [{$ref: "#/components/schemas/Placement"}]
      required: [objective, trace, iterations, stop, candidates, notes, seconds]
      oneOf: [{required: [model]}, {required: [model_deleted]}]
      properties:
        model: {$ref: "#/components/schemas/Model"}
        model_deleted: {description: Replaces `model` once the stored version has been deleted., type: boolean}
        objective: {type: string, enum: [log_likelihood, log_posterior, elbo]}
        trace: {description: The objective after each update of the best run., $ref: "#/components/schemas/Vector"}
        iterations: {type: integer}
        stop: {type: string, enum: [converged, max_iterations, time_limit]}
        log_likelihood: {description: "The log-likelihood of the data under the returned model.", type: number}
        bic: {description: −2 log L + p log n., type: number}
        aic: {description: −2 log L + 2p., type: number}
        kl: {description: "The final KL divergence of a `mean-field` fit, in its `direction`.", type: number}
        standard_error: {description: "The standard error of `kl`, if that is a Monte Carlo estimate.", type: number}
        candidates: {description: One entry for each candidate in model selection., type: array, items: {$ref: "#/components/schemas/Candidate"}}
        notes: {$ref: "#/components/schemas/Notes"}
        validation: {$ref: "#/components/schemas/Validation"}
        pipeline:
          description: The choices of an `auto` fit.
          type: array
          items:
            type: object
            required: [step, choice, reason]
            properties: {step: {type: string}, column: {type: string}, choice: {type: string}, reason: {type: string}}
        seconds: {description: "The duration of the fit, excluding queueing and storage.", type: number}
    Candidate:
      type: object
      required: [log_likelihood, bic, aic, collapsed, chosen]
      properties:
        components: {type: integer}
        states: {type: integer}
        covariance_type: {$ref: "#/components/schemas/CovarianceType"}
        log_likelihood: {type: number}
        bic: {type: number}
        aic: {type: number}
        parameters: {description: The number of free parameters., type: integer}
        holdout: {description: "The log-likelihood of half of the rows, under a fit to the others.", type: number}
        collapsed: {description: "A component or state is degenerate (few rows or repeated values), and the resulting likelihood gain is excluded.", type: boolean}
        chosen: {type: boolean}

    # Stateless calls

    CallOptions:
      type: object
      properties:
        model: {description: "Required, in the query or the body.", $ref: "#/components/schemas/ModelOrReference"}
        fields: {description: Limits the response to these fields. Other fields are not computed., $ref: "#/components/schemas/Strings"}
    RowCallOptions:
      type: object
      allOf: [{$ref: "#/components/schemas/CallOptions"}, {$ref: "#/components/schemas/DataOptions"}]
    StreamCallOptions:
      type: object
      allOf: [{$ref: "#/components/schemas/RowCallOptions"}]
      properties:
        stream_state: {$ref: "#/components/schemas/StreamState"}
    Extent:
      description: A number of rows, or a duration such as `90s`, `12h` or `7d`.
      type: [number, string]
      minimum: 1
    Direction: {type: string, enum: [both, up, down], default: both}
    DetectionOptions:
      type: object
      properties:
        false_alarm_rate: {description: The fraction of normal rows to flag as anomalous., type: number, exclusiveMinimum: 0, exclusiveMaximum: 1, default: 0.01}
        false_incident_interval: {description: The mean interval between incidents on normal data., $ref: "#/components/schemas/Extent", default: 10000}
        direction:
          description: The side of `expected` on which a deviation counts, for all columns or by column.
          oneOf: [{$ref: "#/components/schemas/Direction"}, {type: object, additionalProperties: {$ref: "#/components/schemas/Direction"}}]
        min_deviation:
          description: The smallest distance from `expected` that counts, in the column's units, for all columns or by column.
          oneOf: [{type: number, minimum: 0, default: 0}, {type: object, additionalProperties: {type: number, minimum: 0}}]
    ScoreOptions:
      type: object
      allOf: [{$ref: "#/components/schemas/StreamCallOptions"}, {$ref: "#/components/schemas/DetectionOptions"}]
      properties:
        explain: {description: Adds `explanations` of the anomalous rows., type: boolean, default: false}
        target: {description: "For a regression, unless the data has the model's target column.", $ref: "#/components/schemas/Target"}
        record: {description: With `false` the call is excluded from the scoring metrics., type: boolean, default: true}
        complete: {description: "For a language model, whether the end-of-sequence token is scored too.", type: boolean, default: true}
    EvaluateOptions:
      description: It takes `models`, and either `label_column` or `labels`.
      type: object
      allOf: [{$ref: "#/components/schemas/DataOptions"}, {$ref: "#/components/schemas/DetectionOptions"}]
      properties:
        models: {description: Calibrated models., type: array, minItems: 1, maxItems: 20, items: {$ref: "#/components/schemas/ModelReference"}}
        label_column:
          description: "A column with 0, `false` or `normal` in a normal row, and a positive number, `true`, `anomaly` or `fault` in an anomalous one. A row with an empty cell is left out."
          type: [string, integer]
        labels: {description: "For each row, or else for each sequence, 1 if it is anomalous and otherwise 0.", type: array, items: {type: integer, minimum: 0, maximum: 1}}
        unit:
          description: What the first six metrics count. The default is `sequences` if there are several, each has one label, and the model tests sequences.
          type: string
          enum: [rows, sequences]
        fields: {description: Limits the response to these metrics., $ref: "#/components/schemas/Strings"}
    ForecastOptions:
      description: Without data, it forecasts each stream of `stream_state`, or else the first steps of a sequence.
      type: object
      allOf: [{$ref: "#/components/schemas/StreamCallOptions"}]
      properties:
        horizon: {type: integer, minimum: 1, maximum: 1000000, default: 1}
        seed: {$ref: "#/components/schemas/Seed"}
    PredictOptions:
      type: object
      allOf: [{$ref: "#/components/schemas/StreamCallOptions"}]
      properties:
        step: {description: "For a diffusion model: the diffusion step that the rows are assumed to be at.", type: integer, minimum: 1, default: 1}
    DiffuseOptions:
      description: It takes `beta`, or a diffusion `model`, whose process runs on standardised columns.
      type: object
      allOf: [{$ref: "#/components/schemas/RowCallOptions"}]
      properties:
        beta: {$ref: "#/components/schemas/Beta"}
        step: {description: Required. How many betas to apply., type: integer, minimum: 0}
        seed: {$ref: "#/components/schemas/Seed"}
    SampleOptions:
      type: object
      allOf: [{$ref: "#/components/schemas/CallOptions"}]
      properties:
        count: {type: integer, minimum: 1, default: 1}
        seed: {$ref: "#/components/schemas/Seed"}
        temperature: {description: "For a language model: divides the logits. 0 selects the most probable symbol.", type: number, minimum: 0, default: 1}
    CallReply:
      type: object
      properties:
        model: {description: "The version that was used, if the model is a stored one.", $ref: "#/components/schemas/ModelReference"}
        notes: {$ref: "#/components/schemas/Notes"}
    RowCallReply:
      type: object
      allOf: [{$ref: "#/components/schemas/CallReply"}]
      properties:
        row_labels: {description: "The first time or id column, as raw text.", $ref: "#/components/schemas/Strings"}
        sequences: {type: array, items: {$ref: "#/components/schemas/Sequence"}}
    Sequence:
      description: One sequence, with its contribution to each total in the response.
      type: object
      allOf: [{$ref: "#/components/schemas/Perplexity"}, {$ref: "#/components/schemas/Elbo"}]
      required: [id, length]
      properties:
        id: {description: "Its value in `sequence_column`, or else its index.", type: [string, integer]}
        length: {type: integer}
        tokens: {type: integer}
        log_probability: {$ref: "#/components/schemas/Real"}
        posterior_probability: {type: number}
        p_value: {description: "The p-value of its least likely step so far, if the model was fitted to many sequences.", type: [number, "null"]}
        anomaly: {type: [boolean, "null"]}
        worst_step:
          description: The least probable step of the sequence under a language model.
          type: object
          required: [index, observed, probability, expected]
          properties:
            index: {description: "Counted from the sequence's first row in this call. The end has the index `length`.", type: integer}
            observed: {description: "The symbol, or `<end>`.", type: string}
            probability: {type: number}
            expected:
              description: The three most probable symbols at that step.
              type: array
              items: {type: object, properties: {symbol: {type: string}, probability: {type: number}}}
        log_likelihood: {$ref: "#/components/schemas/Real"}
    DensityReply:
      type: object
      allOf: [{$ref: "#/components/schemas/RowCallReply"}]
      properties:
        log_likelihood: {$ref: "#/components/schemas/Real"}
        log_density: {$ref: "#/components/schemas/Reals"}
        stream_state: {$ref: "#/components/schemas/StreamState"}
    ScoreReply:
      type: object
      allOf: [{$ref: "#/components/schemas/DensityReply"}]
      properties:
        p_value:
          description: The probability that a normal row scores this low or lower. It is null without enough history, and for an empty row.
          type: array
          items: {type: [number, "null"]}
        anomaly: {description: "`p_value <= false_alarm_rate`.", type: array, items: {type: [boolean, "null"]}}
        anomaly_score:
          description: −log₁₀ of `p_value`, finite even where that underflows. Kinds other than `auto` return it only through `fields`.
          type: array
          items: {type: [number, "null"]}
        incidents:
          description: The incidents that were open at any row of the call. Kinds other than `auto` return them through `fields` or `false_incident_interval`.
          type: array
          items: {$ref: "#/components/schemas/ScoredIncident"}
        expected: {description: "The expected value of each cell. Like `lower` and `upper`, it is returned only through `fields`.", $ref: "#/components/schemas/BandRows"}
        lower: {description: A normal value leaves the band from `lower` to `upper` at about `false_alarm_rate`., $ref: "#/components/schemas/BandRows"}
        upper: {$ref: "#/components/schemas/BandRows"}
        explanations: {type: array, items: {$ref: "#/components/schemas/Explanation"}}
    BandRows: {type: array, items: {type: array, items: {oneOf: [{$ref: "#/components/schemas/Real"}, {type: "null"}]}}}
    ScoredIncident:
      description: One fault. Rows count from 0 in the call's input, and are negative if an earlier call of the stream had them.
      type: object
      required: [start_row, opened_row, end_row, status, cause, min_p_value, columns]
      properties:
        sequence: {description: The id of its sequence., type: [string, integer]}
        start_row: {type: integer}
        start_time: {$ref: "#/components/schemas/Time"}
        opened_row: {description: The row at which the incident was decided., type: integer}
        opened_time: {$ref: "#/components/schemas/Time"}
        end_row: {description: Its last anomalous row so far., type: integer}
        end_time: {$ref: "#/components/schemas/Time"}
        status: {type: string, enum: [open, resolved]}
        cause: {type: string, enum: [deviation, level_shift, stuck, missing, unseen_event]}
        min_p_value: {type: number}
        columns:
          description: The responsible columns, largest contribution first.
          type: array
          items:
            type: object
            required: [column, contribution, value, expected]
            properties:
              column: {description: "Its name, or else its index.", type: [string, integer]}
              contribution: {description: "Its fraction of the squared deviations, summed over the incident.", type: number}
              value: {description: Its value in the row where it deviated most., type: [number, string, "null"]}
              expected: {type: [number, string, "null"]}
    Explanation:
      type: object
      required: [row, columns]
      properties:
        row: {type: integer}
        columns:
          description: "The causes of the anomaly, most important first, and then the other columns by decreasing |`z`|."
          type: array
          items:
            type: object
            properties:
              column: {description: "Its name, or else its index.", type: [string, integer]}
              value: {type: [number, string]}
              expected: {description: "The conditional mean given the previous rows and the other columns that are not causes; for symbols, the mode.", type: [number, string]}
              z: {description: The number of standard deviations by which the value exceeds `expected`., $ref: "#/components/schemas/Real"}
    ForwardReply:
      type: object
      allOf: [{$ref: "#/components/schemas/DensityReply"}]
      properties:
        filtered: {$ref: "#/components/schemas/Matrix"}
    SmoothReply:
      type: object
      allOf: [{$ref: "#/components/schemas/RowCallReply"}]
      properties:
        log_likelihood: {$ref: "#/components/schemas/Real"}
        smoothed: {$ref: "#/components/schemas/Matrix"}
    ViterbiReply:
      type: object
      allOf: [{$ref: "#/components/schemas/RowCallReply"}]
      properties:
        path: {$ref: "#/components/schemas/Indices"}
        label: {$ref: "#/components/schemas/StateLabels"}
        segments:
          description: The runs of one state, if `fields` names them. Rows count from 0 in the input.
          type: array
          items:
            type: object
            required: [state, label, start_row, end_row]
            properties:
              sequence: {description: "With sequences, the one that the run belongs to.", type: [string, integer]}
              state: {type: integer}
              label: {type: [string, "null"]}
              start_row: {type: integer}
              end_row: {description: The last row of the run., type: integer}
              start_time: {description: "With a time column, the time of `start_row`.", type: [string, "null"], format: date-time}
              end_time: {description: "With a time column, the time of `end_row`.", type: [string, "null"], format: date-time}
        log_probability: {description: The joint log probability of the path and the rows., $ref: "#/components/schemas/Real"}
        posterior_probability: {description: The probability of the path given the rows., type: number}
    ForecastReply:
      description: Each list has `horizon` items for each sequence.
      type: object
      allOf: [{$ref: "#/components/schemas/RowCallReply"}]
      properties:
        state_probabilities: {$ref: "#/components/schemas/Matrix"}
        mean: {description: A category column has its most probable category., type: array, items: {type: array, items: {type: [number, string]}}}
        sd: {description: It is null in a category column., type: array, items: {type: array, items: {type: [number, "null"]}}}
        probabilities: {description: "The probability of each symbol, in the model's order.", $ref: "#/components/schemas/Matrix"}
        sequence: {description: "With several sequences, the one that each item belongs to.", type: array, items: {type: [string, integer]}}
        stream_state: {$ref: "#/components/schemas/StreamState"}
    PredictReply:
      type: object
      allOf: [{$ref: "#/components/schemas/RowCallReply"}]
      properties:
        component: {$ref: "#/components/schemas/Indices"}
        label: {$ref: "#/components/schemas/StateLabels"}
        stream_state: {$ref: "#/components/schemas/StreamState"}
        responsibilities: {$ref: "#/components/schemas/Matrix"}
        mean: {description: The predictive mean of a regression's target., $ref: "#/components/schemas/Vector"}
        sd: {description: "The predictive standard deviation, including noise and parameter uncertainty.", type: array, items: {anyOf: [{type: number}, {const: Infinity}]}}
        latent: {description: "For a VAE: the mean of q(z | x).", $ref: "#/components/schemas/Matrix"}
        reconstruction: {description: The decoder's output for `latent`., $ref: "#/components/schemas/Matrix"}
        noise: {description: "For a diffusion model: the standard normal noise that it predicts at `step`.", $ref: "#/components/schemas/Matrix"}
        gradient: {description: "The gradient of the log density at that step, in the data's units.", $ref: "#/components/schemas/Matrix"}
        next:
          description: For a language model, after each row. A probability for each of its `symbols`, then for the end-of-sequence token, then for the unknown token.
          $ref: "#/components/schemas/Matrix"
    ImputeReply:
      type: object
      allOf: [{$ref: "#/components/schemas/RowCallReply"}]
      properties:
        data:
          description: In the model's order of columns. A missing symbol is replaced by the most probable one.
          type: array
          items: {type: array, items: {$ref: "#/components/schemas/Cell"}}
        sd: {description: "The conditional standard deviation of each value; 0 where it was observed.", type: array, items: {$ref: "#/components/schemas/Reals"}}
    SampleReply:
      type: object
      allOf: [{$ref: "#/components/schemas/CallReply"}]
      properties:
        data: {type: array, items: {type: array, items: {$ref: "#/components/schemas/Cell"}}}
        component: {$ref: "#/components/schemas/Indices"}
        path: {$ref: "#/components/schemas/Indices"}
        sequence: {description: "For a language model whose sequences end: the one that each row belongs to.", $ref: "#/components/schemas/Indices"}
    DiffuseReply:
      type: object
      allOf: [{$ref: "#/components/schemas/RowCallReply"}]
      properties:
        alpha_bar: {description: The product of 1 − beta., type: number}
        mean: {$ref: "#/components/schemas/Matrix"}
        variance: {description: "1 − `alpha_bar`; with a model, that of each cell in the data's units.", oneOf: [{type: number}, {$ref: "#/components/schemas/Matrix"}]}
        data: {$ref: "#/components/schemas/Matrix"}
    CsvReply:
      description: |
        A line for each row, after `row_label` and `sequence` if the data has them; or the totals, if `fields` asks
        for nothing else. A list of rows becomes `name_0`, `name_1`, …. Text that a spreadsheet would run as a formula
        gets an apostrophe before it. The header `Latentd-Used: model=pump@3` names a stored version,
        and `Latentd-Stream-State` carries a `stream_state` of at most 3,072 bytes. A longer one is a 422: accept JSON instead.
        `Latentd-Notes` carries `notes`. An explanation gives its most anomalous column.
      type: string
    NpyReply:
      description: |
        The numbers and headers of a CSV response, as a NumPy array of records with a float64 field for each list. A list
        of rows is a field with a shape. True is 1 and null is NaN. Symbols and explanations are rejected.
      type: string
      format: binary

    # Information

    Distribution:
      description: A list of probabilities, a model document, or the name of a stored model.
      oneOf: [{$ref: "#/components/schemas/Vector"}, {$ref: "#/components/schemas/ModelOrReference"}]
    Samples: {description: "The Monte Carlo sample count, where there is no closed form.", type: integer, minimum: 2, maximum: 100000000, default: 100000}
    Normalize: {description: "Divide each list by its sum, so that it may hold counts.", type: boolean, default: false}
    MeasureOptions:
      type: object
      properties:
        base: {description: "The base of the logarithms in the response: 2 gives bits. By default they are natural.", type: number, exclusiveMinimum: 1}
        fields: {description: Limits the response to these fields., $ref: "#/components/schemas/Strings"}
    EntropyOptions:
      type: object
      allOf: [{$ref: "#/components/schemas/MeasureOptions"}]
      properties:
        p: {$ref: "#/components/schemas/Distribution"}
        normalize: {$ref: "#/components/schemas/Normalize"}
        samples: {$ref: "#/components/schemas/Samples"}
        seed: {$ref: "#/components/schemas/Seed"}
    ComparisonOptions:
      description: Symbols and columns are matched by name.
      type: object
      allOf: [{$ref: "#/components/schemas/EntropyOptions"}]
      properties:
        q: {$ref: "#/components/schemas/Distribution"}
    MutualInformationOptions:
      description: It has `joint`, or `x` and `y`.
      type: object
      allOf: [{$ref: "#/components/schemas/MeasureOptions"}]
      properties:
        joint: {description: "Probabilities, with a row for each x and a column for each y.", $ref: "#/components/schemas/Matrix"}
        normalize: {$ref: "#/components/schemas/Normalize"}
        x: {$ref: "#/components/schemas/Symbols"}
        y: {$ref: "#/components/schemas/Symbols"}
    PerplexityOptions:
      description: It has `probabilities`, `log_probabilities`, `logits` with `targets`, or `model` with data.
      type: object
      allOf: [{$ref: "#/components/schemas/MeasureOptions"}, {$ref: "#/components/schemas/DataOptions"}]
      properties:
        probabilities: {description: The probability assigned to each observed token., $ref: "#/components/schemas/Vector"}
        log_probabilities: {description: Their natural logarithms., $ref: "#/components/schemas/Reals"}
        logits: {description: "A row for each token, over the vocabulary.", type: array, items: {$ref: "#/components/schemas/Reals"}}
        targets: {description: Each token's index in its row., $ref: "#/components/schemas/Indices"}
        model: {$ref: "#/components/schemas/ModelOrReference"}
        seed: {$ref: "#/components/schemas/Seed"}
        target: {description: "For a regression, unless the data has the model's target column.", $ref: "#/components/schemas/Target"}
        complete: {description: "For a language model, whether the end-of-sequence token is counted too.", type: boolean, default: true}
        characters: {description: "The length of the text, for `per_character`.", type: integer, minimum: 1}
        bytes: {description: "The length of the text, for `per_byte`.", type: integer, minimum: 1}
    ElboOptions:
      type: object
      allOf: [{$ref: "#/components/schemas/RowCallOptions"}]
      properties:
        responsibilities:
          description: For each row, any probabilities of the components. By default they are the posterior.
          $ref: "#/components/schemas/Matrix"
    Unit:
      description: "The unit of the logarithmic results: `nats`, `bits` (`base` 2), `hartleys` (10), or else such as `base-3 units`. A CSV or npy response has it in the header `Latentd-Unit`."
      type: string
    EstimateReply:
      type: object
      properties:
        unit: {$ref: "#/components/schemas/Unit"}
        p: {description: "The version that was used, if `p` is a stored model.", $ref: "#/components/schemas/ModelReference"}
        q: {description: "The version that was used, if `q` is a stored model.", $ref: "#/components/schemas/ModelReference"}
        standard_error: {description: The standard error of a Monte Carlo estimate., $ref: "#/components/schemas/Real"}
        notes: {$ref: "#/components/schemas/Notes"}
    EntropyReply:
      type: object
      allOf: [{$ref: "#/components/schemas/EstimateReply"}]
      properties:
        entropy: {$ref: "#/components/schemas/Real"}
    CrossEntropyReply:
      type: object
      allOf: [{$ref: "#/components/schemas/EstimateReply"}]
      properties:
        cross_entropy: {$ref: "#/components/schemas/Real"}
    KlReply:
      type: object
      allOf: [{$ref: "#/components/schemas/EstimateReply"}]
      properties:
        kl: {$ref: "#/components/schemas/Real"}
    MutualInformationReply:
      type: object
      properties:
        unit: {$ref: "#/components/schemas/Unit"}
        mutual_information: {type: number}
        entropy_x: {type: number}
        entropy_y: {type: number}
        entropy_x_given_y: {type: number}
        entropy_y_given_x: {type: number}
        notes: {$ref: "#/components/schemas/Notes"}
    Perplexity:
      type: object
      properties:
        perplexity: {$ref: "#/components/schemas/Real"}
        cross_entropy: {$ref: "#/components/schemas/Real"}
    EvaluateReply:
      type: object
      required: [models]
      properties:
        models: {type: array, items: {$ref: "#/components/schemas/Evaluation"}}
        notes: {$ref: "#/components/schemas/Notes"}
    Evaluation:
      description: The metrics of one model. A metric whose denominator is 0 is null.
      type: object
      required: [model, unit]
      properties:
        model: {description: The version that was used., $ref: "#/components/schemas/ModelReference"}
        unit: {type: string, enum: [rows, sequences]}
        precision: {type: [number, "null"]}
        recall: {type: [number, "null"]}
        f1: {type: [number, "null"]}
        false_alarm_rate: {description: The fraction of the normal items that are flagged., type: [number, "null"]}
        average_precision: {type: [number, "null"]}
        roc_auc: {type: [number, "null"]}
        events: {description: The runs of consecutive anomalous rows., type: integer}
        events_detected: {description: The events that an incident overlaps., type: integer}
        median_delay_rows: {description: From the first row of a detected event to the row where its incident opened., type: [number, "null"]}
        false_incidents: {description: The incidents that overlap a normal row and no event., type: integer}
    PerplexityReply:
      type: object
      allOf: [{$ref: "#/components/schemas/RowCallReply"}, {$ref: "#/components/schemas/Perplexity"}]
      properties:
        unit: {$ref: "#/components/schemas/Unit"}
        log_likelihood: {$ref: "#/components/schemas/Real"}
        tokens: {type: integer}
        per_character: {$ref: "#/components/schemas/Perplexity"}
        per_byte: {$ref: "#/components/schemas/Perplexity"}
    Elbo:
      type: object
      properties:
        elbo: {$ref: "#/components/schemas/Real"}
        kl: {description: "The KL divergence of the responsibilities from the posterior: `log_likelihood` minus `elbo`.", $ref: "#/components/schemas/Real"}
        expected_log_joint: {$ref: "#/components/schemas/Real"}
    ElboReply:
      type: object
      allOf: [{$ref: "#/components/schemas/RowCallReply"}, {$ref: "#/components/schemas/Elbo"}]
      properties:
        unit: {$ref: "#/components/schemas/Unit"}
        log_likelihood: {$ref: "#/components/schemas/Real"}
    MeanFieldOptions:
      type: object
      properties:
        distribution:
          description: The `gaussian` or `gmm` to approximate. It is required, and fixed at submission.
          allOf: [{$ref: "#/components/schemas/ModelOrReference"}]
        direction:
          description: "`reverse` minimises KL(q ‖ p), and is mode-seeking; `forward` minimises KL(p ‖ q), and covers all modes."
          type: string
          enum: [reverse, forward]
          default: reverse
        init: {description: The `gaussian` to start from., allOf: [{$ref: "#/components/schemas/ModelOrReference"}]}
        fixed: {description: "With `init`: parameters to hold fixed.", type: array, items: {type: string, enum: [mean, variance]}}
        samples: {description: "The number of grid nodes or samples over which a mixture is integrated.", type: integer, minimum: 1024, default: 100000}
        restarts: {$ref: "#/components/schemas/IterationOptions/properties/restarts"}
        max_iterations: {$ref: "#/components/schemas/IterationOptions/properties/max_iterations"}
        time_limit: {$ref: "#/components/schemas/FitOptions/properties/time_limit"}
        tolerance: {$ref: "#/components/schemas/IterationOptions/properties/tolerance"}
        accelerate: {$ref: "#/components/schemas/IterationOptions/properties/accelerate"}
        name: {$ref: "#/components/schemas/FitOptions/properties/name"}
        promote: {$ref: "#/components/schemas/FitOptions/properties/promote"}
        wait: {$ref: "#/components/schemas/Wait"}
        seed: {$ref: "#/components/schemas/Seed"}

    # Stored resources

    Placement:
      type: object
      properties:
        stored_as: {$ref: "#/components/schemas/ModelReference"}
        promoted: {description: Whether it became the current version., type: boolean}
        promotion_blocked: {description: "How it is worse than the current version, if that prevented its promotion.", type: string}
    ModelSummary:
      type: object
      required: [name, kind, latest, versions, updated_at]
      properties:
        name: {$ref: "#/components/schemas/Name"}
        kind: {$ref: "#/components/schemas/Kind"}
        current: {description: Absent until a version is promoted., type: integer}
        latest: {type: integer}
        versions: {description: The number of versions., type: integer}
        updated_at: {$ref: "#/components/schemas/Time"}
    Version:
      type: object
      required: [version, kind, current, created_at]
      properties:
        version: {type: integer}
        kind: {$ref: "#/components/schemas/Kind"}
        current: {type: boolean}
        job: {description: The job that fitted it. Absent for an upload., type: string}
        created_at: {$ref: "#/components/schemas/Time"}
    Dataset:
      type: object
      required: [name, rows, width, bytes, created_at]
      properties:
        name: {$ref: "#/components/schemas/Name"}
        rows: {type: integer}
        width: {type: integer}
        columns: {$ref: "#/components/schemas/Strings"}
        bytes: {description: Its size in the store., type: integer}
        schema: {description: "How a fit of an ordered numeric model reads the table by default. Absent in lists, and for a dataset of the first release.", $ref: "#/components/schemas/TableSchema"}
        created_at: {$ref: "#/components/schemas/Time"}

    # Plots

    Duration: {type: string, pattern: "^(0|([0-9]+(y|w|d|h|m|s|ms))+)$", examples: [90s, 12h, 7d]}
    Labels: {description: "At most 2,048 bytes as JSON.", type: object, additionalProperties: {type: string}}
    MonitorDefinition:
      type: object
      allOf: [{$ref: "#/components/schemas/DetectionOptions"}]
      properties:
        model: {description: "A stored model for all entities, which follows promotions. Without it, each entity gets its own `auto` model.", $ref: "#/components/schemas/ModelReference"}
        entity_columns: {description: The columns that identify an entity. Without them the monitor has one entity., type: array, maxItems: 16, items: {type: string}}
        columns: {description: "The columns of the entities' own models. By default, those that a fit would read from the first observations.", $ref: "#/components/schemas/Strings"}
        labels: {description: Static labels for its alerts., $ref: "#/components/schemas/Labels"}
        warmup: {description: The observations after which an entity gets its own model., type: integer, minimum: 10, maximum: 65536, default: 300}
        retrain:
          description: The schedule of the entities' own models, in the time of their observations.
          type: object
          properties:
            every: {$ref: "#/components/schemas/Duration", default: 7d}
            history: {description: The observations that are kept and trained on., $ref: "#/components/schemas/Duration", default: 28d}
        stale_after:
          description: The time without observations that opens a `missing` incident. By default, 10 sampling intervals and at least 10 s.
          $ref: "#/components/schemas/Duration"
        entity_ttl: {description: The time without observations after which an entity is removed., $ref: "#/components/schemas/Duration", default: 30d}
        source:
          description: A range query to `LATENTD_PROMETHEUS_URL`. Each series is an entity.
          type: object
          required: [query]
          properties:
            query: {description: PromQL., type: string}
            step: {$ref: "#/components/schemas/Duration", default: 1m}
            backfill: {$ref: "#/components/schemas/Duration", default: 14d}
    Monitor:
      type: object
      allOf: [{$ref: "#/components/schemas/MonitorDefinition"}]
      required: [name, created_at, entity_columns, labels, entity_count]
      properties:
        name: {$ref: "#/components/schemas/Name"}
        created_at: {$ref: "#/components/schemas/Time"}
        modelled_columns: {description: The columns that the entities' own models read., $ref: "#/components/schemas/Strings"}
        entity_count: {type: integer}
        status_counts: {description: The entities by status. A list of monitors omits it., type: object, additionalProperties: {type: integer}}
        source_cursor: {description: The last step that was read from the source., $ref: "#/components/schemas/Time"}
        source_error: {description: "Why the cursor does not advance, or what the last query lacked.", type: string}
    ObservationOptions:
      type: object
      allOf: [{$ref: "#/components/schemas/DataOptions"}]
      properties:
        fields: {description: Limits the response to these fields and the counts., $ref: "#/components/schemas/Strings"}
    ObservationsReply:
      description: A row has null results if it was not accepted, or if its entity has no model yet.
      type: object
      allOf: [{$ref: "#/components/schemas/RowCallReply"}]
      required: [accepted, duplicates, late]
      properties:
        accepted: {type: integer}
        duplicates: {description: Rows whose entity and timestamp are already stored., type: integer}
        late: {description: Other rows that precede their entity's last. They are not stored., type: integer}
        log_density: {type: array, items: {oneOf: [{$ref: "#/components/schemas/Real"}, {type: "null"}]}}
        p_value: {$ref: "#/components/schemas/ScoreReply/properties/p_value"}
        anomaly: {$ref: "#/components/schemas/ScoreReply/properties/anomaly"}
        anomaly_score: {description: −log₁₀ of `p_value`., type: array, items: {type: [number, "null"]}}
        expected: {description: "As in `score`, only through `fields`.", $ref: "#/components/schemas/BandRows"}
        lower: {$ref: "#/components/schemas/BandRows"}
        upper: {$ref: "#/components/schemas/BandRows"}
        incidents: {description: The incidents that were open at any accepted row., type: array, items: {$ref: "#/components/schemas/Incident"}}
    EntityStatus: {type: string, enum: [warming_up, normal, incident, stale]}
    Entity:
      type: object
      required: [entity, status, observation_count, last_timestamp, anomaly_score]
      properties:
        entity: {$ref: "#/components/schemas/Labels"}
        status: {$ref: "#/components/schemas/EntityStatus"}
        observation_count: {type: integer}
        last_timestamp: {type: [string, "null"], format: date-time}
        anomaly_score: {description: That of the last observation., type: [number, "null"]}
    SilenceOptions:
      description: It needs exactly one of `end` and `duration`.
      type: object
      properties:
        entity: {description: "The labels that an entity must have. By default, the silence applies to all.", $ref: "#/components/schemas/Labels"}
        start: {description: "By default, now.", $ref: "#/components/schemas/Time"}
        end: {$ref: "#/components/schemas/Time"}
        duration: {$ref: "#/components/schemas/Duration"}
        comment: {type: string, maxLength: 500}
    Silence:
      type: object
      required: [id, entity, start, end, created_at]
      properties:
        id: {type: string}
        entity: {$ref: "#/components/schemas/Labels"}
        start: {$ref: "#/components/schemas/Time"}
        end: {$ref: "#/components/schemas/Time"}
        comment: {type: string}
        created_at: {$ref: "#/components/schemas/Time"}
    Feedback: {type: string, enum: [fault, normal]}
    Incident:
      description: One fault of an entity. Rows count the entity's observations from 0. That of a stale entity starts at its last timestamp.
      type: object
      required: [id, monitor, entity, labels, start_row, start_time, opened_row, opened_time, end_row, end_time, status, cause, min_p_value, columns, muted]
      properties:
        id: {type: string}
        monitor: {$ref: "#/components/schemas/Name"}
        entity: {$ref: "#/components/schemas/Labels"}
        labels: {description: The monitor's `labels` when the incident opened., $ref: "#/components/schemas/Labels"}
        start_row: {type: integer}
        start_time: {$ref: "#/components/schemas/Time"}
        opened_row: {description: The row at which the incident was decided., type: integer}
        opened_time: {$ref: "#/components/schemas/Time"}
        end_row: {description: Its last anomalous row so far., type: integer}
        end_time: {$ref: "#/components/schemas/Time"}
        status: {$ref: "#/components/schemas/ScoredIncident/properties/status"}
        cause: {$ref: "#/components/schemas/ScoredIncident/properties/cause"}
        min_p_value: {description: Null for a stale entity., type: [number, "null"]}
        columns: {$ref: "#/components/schemas/ScoredIncident/properties/columns"}
        muted: {description: True while a silence or a backfill has suppressed its notifications., type: boolean}
        feedback: {$ref: "#/components/schemas/Feedback"}
    PlotOptions:
      type: object
      properties:
        view:
          description: |
            `fit` is a job's convergence and its criterion by component or state count, and is its default without `dataset`, `x` and `y`.
            Otherwise the default is `model`, with a `timeline` under it if there are rows and their order matters.
          type: string
          enum: [model, timeline, fit]
        dataset: {description: A stored table whose rows are plotted too., $ref: "#/components/schemas/Name"}
        x: {description: "A column of the model's, by name or index. One alone gives its density.", type: string}
        y: {description: A second column., type: string}
        false_alarm_rate: {description: Which rows are marked as anomalies., type: number, exclusiveMinimum: 0, exclusiveMaximum: 1, default: 0.01}
        false_incident_interval: {$ref: "#/components/schemas/DetectionOptions/properties/false_incident_interval"}
        direction: {$ref: "#/components/schemas/DetectionOptions/properties/direction"}
        min_deviation: {$ref: "#/components/schemas/DetectionOptions/properties/min_deviation"}
        from_row: {description: "The first row of the timeline, counted in the order in which the model reads the rows. All rows are scored.", type: integer, minimum: 0, default: 0}
        to_row: {description: The last row of the timeline., type: integer, minimum: 0}
        width: {description: In pixels. The height is derived from it., type: integer, minimum: 300, maximum: 2000, default: 800}
        columns: {$ref: "#/components/schemas/DataOptions/properties/columns"}
        ignore: {$ref: "#/components/schemas/DataOptions/properties/ignore"}
        missing: {$ref: "#/components/schemas/DataOptions/properties/missing"}
        types: {$ref: "#/components/schemas/DataOptions/properties/types"}
        sequence_column: {$ref: "#/components/schemas/DataOptions/properties/sequence_column"}
        time_column: {$ref: "#/components/schemas/DataOptions/properties/time_column"}
        time_format: {$ref: "#/components/schemas/DataOptions/properties/time_format"}
        timezone: {$ref: "#/components/schemas/DataOptions/properties/timezone"}
        name_column: {$ref: "#/components/schemas/DataOptions/properties/name_column"}
        value_column: {$ref: "#/components/schemas/DataOptions/properties/value_column"}

    # Errors

    Error:
      type: object
      required: [code, detail]
      properties:
        code:
          type: string
          enum: [malformed, unauthorized, forbidden, not_found, method_not_allowed, timeout, conflict, too_large,
                 precondition_failed, unsupported, invalid, busy, internal, crashed, unavailable, call_timeout]
        detail: {description: The cause and a hint for fixing it., type: string}
        pointer: {description: "The location of the error in the request, as a JSON pointer.", type: string}
        line: {description: "The line of the error in a text body, counted from 1.", type: integer}
        column: {type: integer}
    Problem:
      type: object
      allOf: [{$ref: "#/components/schemas/Error"}]
      required: [type, title, status]
      properties:
        type: {type: string}
        title: {type: string}
        status: {type: integer}
        job: {description: "The job that failed, or was canceled, during `wait`.", $ref: "#/components/schemas/Job"}
